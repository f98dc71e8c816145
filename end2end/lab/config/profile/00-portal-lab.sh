# shellcheck shell=sh
# Named to sort before Debian's lmod.sh, which reads this variable.
export LMOD_SITE_MODULEPATH=@OPT@/modules/Core
