# A running Dask cluster: give its scheduler as executor.address=tcp://HOST:8786
name: dask
