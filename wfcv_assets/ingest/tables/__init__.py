"""Text, Parquet, Feather, Excel and DBN files as tables, however they were packed or re-saved."""
