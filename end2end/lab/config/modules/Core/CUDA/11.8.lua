whatis("Description: CUDA toolkit 11.8 (stand-in)")
setenv("CUDA_HOME", "@OPT@/cuda-11.8")
prepend_path("PATH", "@OPT@/cuda-11.8/bin")
prepend_path("LD_LIBRARY_PATH", "@OPT@/cuda-11.8/lib64")
