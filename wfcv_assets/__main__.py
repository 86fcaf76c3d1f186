from wfcv_assets.cli.main import main

main()
