# Codex. The turn metadata is JSON in a string. Older releases have only headers.
agent: codex
recognise:
  - at: body/client_metadata/x-codex-turn-metadata
  - at: header/x-codex-turn-metadata
  - at: header/x-codex-window-id
  - at: header/codex-task-type
  - { at: header/originator, matches: "^[Cc]odex" }
  # A back end that drives `codex app-server` puts its own name in both of these headers, and
  # leaves only the form: `NAME/VERSION (SYSTEM; PROCESSOR) TERMINAL (NAME; VERSION)`.
  - { at: header/user-agent, matches: '^[Cc]odex|^[^/]+/[0-9][^ ]* \([^;]+; [a-z0-9_]+\) [^ ]+ \([^;]+; [^)]+\)$' }
version:
  - at: header/version
  - { at: header/user-agent, matches: "^[^/]+/([0-9][^ ]*)" }
session:
  - at: body/client_metadata/x-codex-turn-metadata/session_id
  - at: body/client_metadata/session_id
  - at: header/session-id
  - at: header/session_id
  - at: header/conversation_id
  - at: body/prompt_cache_key
unnamed: drift
thread:
  - at: body/client_metadata/x-codex-turn-metadata/thread_id
  - at: body/client_metadata/thread_id
  - at: header/thread-id
  - at: header/thread_id
parent:
  - at: body/client_metadata/x-codex-turn-metadata/parent_thread_id
  - at: body/client_metadata/x-codex-parent-thread-id
  - at: header/x-codex-parent-thread-id
subagent:
  - { at: body/client_metadata/x-codex-turn-metadata/thread_source, except: "^user$" }
  - { at: header/x-codex-turn-metadata/thread_source, except: "^user$" }
  - { at: body/client_metadata/x-openai-subagent, except: "^compact$" }
  - { at: header/x-openai-subagent, except: "^compact$" }
  - { at: header/codex-task-type, matches: "^review$" }
subagents_name_their_own_session: true
side:
  - { at: body/client_metadata/x-codex-turn-metadata/request_kind, matches: "^(compaction|memory)$" }
  - { at: header/x-codex-turn-metadata/request_kind, matches: "^(compaction|memory)$" }
  - { at: header/x-openai-subagent, matches: "^compact$", as: compaction }
  - { at: path, matches: "/responses/compact$", as: compaction }
  - { at: prompt, matches: "^You are performing a CONTEXT CHECKPOINT", as: compaction }
labels:
  thread_source:
    - at: body/client_metadata/x-codex-turn-metadata/thread_source
    - at: header/x-codex-turn-metadata/thread_source
  request_kind:
    - at: body/client_metadata/x-codex-turn-metadata/request_kind
    - at: header/x-codex-turn-metadata/request_kind
kinds: internal_chat_message_metadata_passthrough/content_item_kinds
watched_kinds:
  matches: '^user\.'
  known: [user.text, user.goal, user.image, user.audio]
cwd:
  kind: environments.environment_context
  matches: '(?s)^<environment_context>.*?<cwd>(/[^<]*)</cwd>'
