whatis("Description: GNU compilers")
family("compiler")
setenv("CC", "gcc")
prepend_path("MODULEPATH", "@OPT@/modules/GCC-12.2")
