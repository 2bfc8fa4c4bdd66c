# Codex. docs/attribution.md describes the keys.
agent: codex
program: '/codex(-(x86_64|aarch64)-unknown-linux-[a-z]+)?$'
applets: '^\S*(apply_?patch|codex-linux-sandbox) | --codex-run-as-'

helpers:
  # Process set-up, the file helper, the sandbox and the daemon are all the agent's own binary.
  - { arguments: '^(--codex-run-as-|--sandbox-policy-cwd$|app-server$)' }
  - { program: '/codex-(code-mode-host|linux-sandbox)$' }
  - { program: 'bwrap[^/]*$', after_helper: true }

call_variable: CODEX_TOOL_CALL_ID
wrappers:
  - { contains: __CODEX_SNAPSHOT_, after: "\nexec ", skip_words: 2 }
  # Older releases load the snapshot and keep no variables around it.
  - { contains: "/shell_snapshots/", after: "\nexec ", skip_words: 2 }
terminal_id: '(?:session ID |session_id\W{1,4})([0-9]+)'
control_sockets: [/app-server-control, /codex-daemon-]

reads: ["~/.codex/*"]
# The sandbox makes and removes empty folders to mount over.
writes: ["~/.codex/*", ./.aws, ./.codex, ./.agents]
fetches: ["https://github.com/openai/plugins.git"]
