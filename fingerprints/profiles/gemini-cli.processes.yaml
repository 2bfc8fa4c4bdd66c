# Gemini CLI. It starts itself again with the same arguments, and loads the project's .env.
agent: gemini-cli
program: '/bin/gemini$|/@google/gemini-cli/(bundle/gemini|dist/index)\.js$'

reads: ["~/.gemini/*", ./.env, ./.gemini/.env, "~/.env"]
writes: ["~/.gemini/*"]
