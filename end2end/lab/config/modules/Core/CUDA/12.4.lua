whatis("Description: CUDA toolkit 12.4 (stand-in)")
setenv("CUDA_HOME", "@OPT@/cuda-12.4")
prepend_path("PATH", "@OPT@/cuda-12.4/bin")
prepend_path("LD_LIBRARY_PATH", "@OPT@/cuda-12.4/lib64")
