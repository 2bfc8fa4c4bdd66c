agent: codex

labels:
  kind: [user.text, user.goal, user_message]
  thread_source: [user]
vouching_labels: [kind]

markers:
  - { starts: "# AGENTS.md instructions", kind: rules_file, name: AGENTS.md }
  - { starts: "<user_instructions>", kind: rules_file, name: AGENTS.md }
  - { starts: "<skill>", kind: skill, name: skill, name_between: ["<name>", "</name>"] }
  - { starts: "<environment_context>", kind: context, name: environment }
  - { starts: "<hook_prompt", kind: context, name: hook }
  - { starts: "<user_shell_command>", kind: tool_result, name: shell command }
  - { starts: "<user_action>", kind: sub_agent, name: review }
  - { starts: "<subagent_notification>", kind: sub_agent, name: sub-agent }
  - { starts: "<codex_delegation>", kind: sub_agent, name: delegation, by_model: true }
  - { starts: "<turn_aborted>", kind: context, name: interruption }
  - { starts: "<recommended_plugins>", kind: context, name: plugins }
  - { starts: "You are performing a CONTEXT CHECKPOINT", kind: context, name: compaction }
  - { starts: "Another language model started", kind: context, name: summary, by_model: true }
  - { starts: "Generate a file named AGENTS.md", kind: context, name: /init }
  - { starts: "# Context from my IDE setup:", kind: context, name: editor, typed: { after: "## My request for Codex:" } }
  - { starts: "# Files mentioned", kind: context, name: editor, typed: { after: "## My request for Codex:" } }
  - { line: "<stdin>", kind: pasted, name: piped input }

approved_plans: ["PLEASE IMPLEMENT THIS PLAN:"]
questions: [request_user_input]
polls: [write_stdin, wait]
prompt_history: [/.codex/history.jsonl, /.codex/sessions/, /.codex/session_index.jsonl]
