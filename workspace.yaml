load_from:
  - python_module:
      module_name: wfcv_assets.defs.definitions
      attribute: defs
      location_name: wfcv
