whatis("Description: CUDA toolkit 12.6 (stand-in)")
setenv("CUDA_HOME", "@OPT@/cuda-12.6")
prepend_path("PATH", "@OPT@/cuda-12.6/bin")
prepend_path("LD_LIBRARY_PATH", "@OPT@/cuda-12.6/lib64")
