# Without this file zsh greets a new user with its set-up menu.
