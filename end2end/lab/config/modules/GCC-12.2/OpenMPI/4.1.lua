whatis("Description: MPI built with GCC 12.2 (stand-in)")
setenv("MPI_HOME", "@OPT@/openmpi-4.1")
