echo "Hello from .bashrc"
