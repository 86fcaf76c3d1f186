"""Users' own functions, of any kind: named, loaded, watched, and checked for look-ahead."""
