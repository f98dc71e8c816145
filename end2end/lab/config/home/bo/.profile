echo "*** Welcome, bo. Quota: 81% used. ***"; . ~/.bashrc
