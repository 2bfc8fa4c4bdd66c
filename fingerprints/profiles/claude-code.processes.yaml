# Claude Code. Its tools carry no call id, and Read and Write run in the agent itself.
agent: claude-code
program: '/claude(\.exe)?$|/claude/versions/[^/]+$|/@anthropic-ai/claude-code/cli\.js$'
applets: '^(\S*/)?(rg|ugrep|bfs) | --ripgrep'

helpers:
  - { arguments: '^--ripgrep$' }

wrappers:
  - { contains: "&& pwd -P >|", after: "eval ", before: " && pwd -P >|" }

reads: ["~/.claude/*", "~/.claude.json*"]
writes: ["~/.claude/*", "~/.claude.json*", ./.claude/settings.local.json]
