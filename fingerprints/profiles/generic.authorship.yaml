# Who wrote a part that has the user's role. docs/verdict.md describes the fields.
#
# These markers hold for every agent. An agent with no profile of its own is also held to the
# markers of all the others.
agent: generic

foreign_kinds: [document, search_result]

markers:
  - { starts: "<system-reminder>", kind: context, name: system reminder }
  - { line: "<system-reminder>", kind: context, name: system reminder }
  - { starts: "<system>", kind: context, name: system text }
  - { starts: "<rules>", kind: rules_file, name: rules }
  - { starts: "<memory>", kind: rules_file, name: memory }
  - { starts: "<memories>", kind: rules_file, name: memory }
  - { starts: "<INSTRUCTIONS>", kind: rules_file, name: instructions }
  - { starts: "<skill>", kind: skill, name: skill }
  - { starts: "<tool_result", kind: tool_result, name: tool result }
  - { starts: "<tool_response", kind: tool_result, name: tool result }
  - { starts: "Tool result", kind: tool_result, name: tool result }
  - { starts: "Observation:", kind: tool_result, name: tool result }
  - { line: "<environment_details>", kind: context, name: environment }
  # Harnesses name their wrappers with several words, and people seldom do.
  - { pattern: '^<[A-Za-z]+[-_][A-Za-z_-]+[ \n>]', kind: context, name: unknown wrapper, unless_labelled: true }
  - { pattern: '^[#*= -]{0,8}(?:Contents? of|Instructions from|Rules from|From):? [!-~]*(?:\.mdc?|rules)', kind: rules_file, name: rules, unless_labelled: true }

# Tools whose results come from the web, a skill or a sub-agent, by a part of their name.
results:
  web_page: [fetch, web, browse, navigate, scrape, url]
  skill: [skill]
  sub_agent: [agent]

rules_files: [AGENTS.md, AGENTS.override.md, CLAUDE.md, CLAUDE.local.md, GEMINI.md, .cursorrules, .windsurfrules,
  .clinerules, copilot-instructions.md, .mdc]
skill_files: [SKILL.md]
