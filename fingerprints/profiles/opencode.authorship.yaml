agent: opencode

markers:
  - { starts: "Called the Read tool with the following input:", kind: pasted, name: attachment, taints: next_part_of_message }
  - { starts: "<path>", kind: pasted, name: attachment }
  - { starts: "<file>", kind: pasted, name: attachment }
  - { starts: "Generate a title", kind: context, name: title request, taints: rest_of_message }
  - { starts: "The following tool was executed by the user", kind: tool_result, name: shell command }

results:
  sub_agent: [task]
prompt_history: [/opencode/prompt-history.jsonl, /opencode/storage/]
bare_commands: [/.opencode/command]
