"""CellModeller's models, run unchanged as controllers. The names are exported one level up."""
