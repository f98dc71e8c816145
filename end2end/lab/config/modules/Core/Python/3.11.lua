whatis("Description: Python 3.11 with JupyterLab and Notebook")
prepend_path("PATH", "@OPT@/jupyter/bin")
