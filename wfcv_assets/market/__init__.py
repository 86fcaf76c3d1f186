"""What the other stages share about a market: sessions, horizons and prices."""
