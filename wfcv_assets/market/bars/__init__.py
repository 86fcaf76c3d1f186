"""From vendor files to one continuous series of bars."""
