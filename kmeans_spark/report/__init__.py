"""How a result is shown. `tables` and `wording` work without the optional `report` extra."""
