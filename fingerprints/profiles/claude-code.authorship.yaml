agent: claude-code

labels:
  kind: [user, queued_command]
kinds:
  attachment.nested_memory: rules_file
  attachment.skill_listing: skill
  attachment.invoked_skills: skill
  attachment.mcp_instructions_delta: mcp_description
  attachment.file: pasted

markers:
  - starts: "<system-reminder>\nThe user sent a new message while you were working:"
    kind: context
    name: system reminder
    typed: &queued { after: "while you were working:", until: ["\n\nIMPORTANT:", "</system-reminder>"] }
  - { starts: "The user sent a new message while you were working:", kind: context, name: system reminder, typed: *queued }
  - { starts: "<system-reminder>", holding: "CLAUDE.md", kind: rules_file, name: CLAUDE.md }
  - starts: "<command-message>"
    kind: context
    name: slash command
    typed: &arguments { after: "<command-args>", until: ["</command-args>"] }
    taints: next_part
  - { starts: "<command-name>", kind: context, name: slash command, typed: *arguments, taints: next_part_of_message }
  - { starts: "<bash-input>", kind: context, name: shell command, typed: { after: "<bash-input>", until: ["</bash-input>"] } }
  - { starts: "<bash-stdout>", kind: tool_result, name: shell command }
  - { starts: "<bash-stderr>", kind: tool_result, name: shell command }
  - { starts: "<local-command-", kind: context, name: local command }
  - { starts: "Caveat: The messages below", kind: context, name: local command }
  - { starts: "<task-notification>", kind: sub_agent, name: task }
  - { starts: "<teammate-message", kind: sub_agent, name: teammate }
  - { starts: "<system_instruction>", kind: context, name: system instruction }
  - { starts: "<ide_", kind: context, name: editor }
  - { starts: "<user-prompt-submit-hook>", kind: context, name: hook }
  - { starts: "Stop hook feedback:", kind: context, name: hook }
  - { starts: "Base directory for this skill:", kind: skill, name: skill, name_between: ["skill: ", "\n"] }
  - { starts: "This session is being continued", kind: context, name: summary, by_model: true }
  - { starts: "CRITICAL: Respond with TEXT ONLY", kind: context, name: compaction }
  - { starts: "[Request interrupted by user", kind: context, name: interruption }

approved_plans: ["Implement the following plan:"]
questions: [AskUserQuestion]
plans:
  - { tool: ExitPlanMode, approved: "User has approved" }
rejection:
  tools: [Edit, MultiEdit, Write, Read, ExitPlanMode, AskUserQuestion]
  starts: "The user doesn't want to proceed"
  after: "the user said:"
polls: [BashOutput, TaskOutput]
results:
  sub_agent: [Task]
prompt_history: [/.claude/history.jsonl, /.claude.json, /.claude/projects/, /.claude/paste-cache/]
