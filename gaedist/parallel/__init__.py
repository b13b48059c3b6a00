"""Many workers: their group, the tables that they share, and who starts them."""
