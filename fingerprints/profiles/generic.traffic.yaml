# Any client that no other profile recognises. One process may serve many people, so each
# conversation is a session of its own, and nothing that the client claims about it is used.
agent: generic
unnamed: conversation
