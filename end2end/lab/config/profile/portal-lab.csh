# Debian sets up no modules for csh.
if (! $?MODULEPATH) setenv MODULEPATH @OPT@/modules/Core
source /usr/share/lmod/lmod/init/csh
