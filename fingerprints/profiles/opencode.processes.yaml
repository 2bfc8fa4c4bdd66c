# opencode. Bun loads the project's .env, and installs plugins with the user's npm settings.
agent: opencode
program: '/\.?opencode(\.exe)?$'

reads: ["~/.local/share/opencode/*", "./.env*", "~/.npmrc"]
writes: ["~/.local/share/opencode/*", "~/.config/opencode/*", "./.opencode/*"]
