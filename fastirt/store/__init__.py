"""The HDF5 run file, which only this package reads and writes."""
