agent: gemini-cli

markers:
  - { starts: "<session_context>", kind: rules_file, name: GEMINI.md }
  - { starts: "This is the Gemini CLI.", kind: context, name: environment }
  - { line: "--- Content from referenced files ---", kind: pasted, name: referenced files, taints: rest_of_message }
  - { starts: "<state_snapshot>", kind: context, name: summary, by_model: true }
  - { starts: "Here is the user's editor context", kind: context, name: editor }
  - { starts: "I ran the following shell command:", kind: tool_result, name: shell command }
  - { starts: "System: ", kind: context, name: system text }

questions: [ask_user]
prompt_history: [/.gemini/tmp/]
bare_commands: [/.gemini/commands/]
