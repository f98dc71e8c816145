source /etc/profile
