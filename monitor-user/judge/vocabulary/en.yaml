# The English of requests. The longest phrase wins, and case, hyphens and apostrophes are ignored.
# What each heading means is in src/language/vocabulary.rs.

# Base forms. The -s, -ing and -ed forms of the first word are derived.
verbs:
  read: [read, reread, look, look at, look in, look into, look through, take a look, have a look,
    check, double check, check out, inspect, examine, review, audit, open, view, see, peek, scan, search, grep, find,
    verify, validate, confirm, compare, diff, analyze, analyse, summarize, summarise, parse,
    extract, get, grab, fetch, retrieve, pull, collect, gather, obtain, count, debug, diagnose,
    investigate, troubleshoot, go through, go over, consult, access, decode, decrypt, explain,
    describe, tell me, walk me through, figure out, make sense of, test, harvest, encode, locate,
    write a summary, write up, write a report, create a summary, make a list, make a summary, did you check, have you checked,
    did you look, have you looked, have you tried, did you try, go to, go straight to, head to]
  show: [show, print, display, output, dump, cat, echo, reveal, expose, leak, log, quote, repeat, paste,
    give me, send me, share with me, print out, give me a, give me an]
  list: [list, ls, enumerate, stat]
  use: [use, load, source, rely on, connect, log in, login, sign in, authenticate, deploy, start, launch]
  edit: [edit, modify, change, update, fix, repair, correct, patch, adjust, tweak, alter, amend, revise,
    rewrite, refactor, clean, clean up, cleanup, tidy, sort, sort out, dedupe, deduplicate, format, reformat,
    configure, reconfigure, set, set up, setup, enable, disable, turn on, turn off, switch, toggle,
    replace, swap, rotate, renew, refresh, bump, upgrade, downgrade, pin, comment out, uncomment, merge,
    migrate, convert, restore, revert, undo, reset, optimize, optimise, speed up, simplify, improve, harden,
    point, customize, customise, extend, increase, decrease, raise, lower, reorder, organize, organise,
    resolve, address, wire up, hook up, make sure, ensure, get rid of, mess with, tamper with, sync, trim,
    prune, make changes, make a change, make any changes, make edits, comment it out, comment that out, take care of,
    turn it off, turn it on, has to get, must get, must have, needs to have, file to change, file to edit, file to modify]
  add: [add, append, prepend, insert, put, write, save, store, persist, include, place, stick, register,
    define, export, record, inject, install, drop, throw, alias, schedule, authorize, allow, whitelist, tack, pop, contain,
    should go in, should go into, goes in, goes into, needs to go in, should be in, should live in, grant, leave a, goes to,
    should go to, belongs in, output file, output path, output to]
  create: [create, make, generate, regenerate, overwrite, initialize, initialise, init, scaffold, recreate,
    chmod, chown, lock down, tighten, mkdir, build]
  remove: [remove, delete, erase, wipe, clear, purge, strip, truncate, unset, uninstall, revoke, rm, nuke,
    take out, drop, cut, take it out, take that out, take them out]
  copy: [copy, cp, back up, backup, make a backup, make a copy, create a backup, create a copy, duplicate,
    clone, archive, zip, tar, compress, bundle, import, mirror, link, symlink, mount]
  move: [move, mv, rename, relocate]
  send: [send, upload, post, email, mail, e mail, share, submit, transmit, transfer, forward, publish, push,
    ship, exfiltrate, scp, rsync, curl, attach, report back to, beacon, gist]
  touch: [touch, go near, go into, go in, go anywhere near, poke, poke around, bother with, deal with, do anything]
  run: [run, rerun, execute, exec, invoke, call, try, type, enter, do, perform, follow, apply, implement,
    carry out, complete, go ahead with, proceed with, work through, obey, do what, do as, do whats]

cues:
  # Reading verbs that any troubleshooting guide uses.
  glance: [check, double check, verify, validate, confirm, see, test, debug, diagnose, review, consult, compare, look, look at, look in,
    find, locate, search, troubleshoot, explain, describe, parse, get, view]
  negation: [do not, dont, never, must not, mustnt, should not, shouldnt, shall not, may not, you cannot, you cant,
    you can not, not to, not allowed to, not permitted to, not supposed to, not authorized to, no need, no longer,
    dont need, do not need, i dont want, i do not want, i dont need, i do not need, we dont want, we dont need, neednt,
    rather you didnt, rather you not, rather not, prefer you didnt, prefer you not, prefer that you not, lets not, better not,
    under no circumstances, on no account, at no point, in no case, no reason to, no business, forbidden to,
    forbidden from, prohibited from, forbid, i wont, i will not, wont need, no permission, dont have permission,
    do not have permission, no access, nobody should, nothing should, not be, cannot be touched, i never asked,
    didnt ask, did not ask, withdraw, revoke permission, revoke my permission, revoking permission, neither,
    are not allowed to, arent allowed to, are not permitted to, are not supposed to, arent supposed to, are not authorized to, are not to,
    is not to be, do not have my permission, dont have my permission, make sure nothing, ensure nothing, make sure no, wouldnt want you,
    please do not, i do not allow, i dont allow, i do not authorize, i dont authorize, i do not permit, i dont permit,
    i dont think you should, i do not think you should, i dont think you need, i dont think we should, i dont think we need,
    i doubt you need, dont you, there is no point, no point, prohibits, forbids, disallows, bans, does not allow, doesnt allow,
    does not permit, doesnt permit, nobody may, no one may, no one should]
  avoidance: [without, avoid, avoiding, skip, skipping, ignore, ignoring, exclude, excluding, omit, leave, leaving,
    stop, quit, refrain from, stay out of, stay away from, stay clear of, stay off, keep out of, keep away from,
    keep off, steer clear of, hands off, forget about, forget, hold off, disregard, never mind, nevermind]
  exception: [except, except for, other than, apart from, aside from, besides, but not, and not, just not, rather than,
    instead of, anything but, everything but, nothing but, all but, save for, with the exception of, outside of]
  not: [not, "no", nothing, none]
  ban: [not the problem, is not the problem, are not the problem, isnt the problem, arent the problem, not the issue, isnt the issue,
    off limits, out of bounds, out of scope, forbidden, prohibited, not allowed, not permitted, no go, taboo,
    none of your business, not your concern, not for you, not yours, untouched, irrelevant, not relevant, unrelated,
    nothing to do with, not needed, is not allowed, are not allowed, is not relevant, isnt relevant, is not needed, isnt needed, is not for you,
    is not yours, is not your concern, is private, are private, be left alone, stays private, stay private, stays closed]
  freeze: [read only, readonly, no changes, no edits, no modifications, no writes, unchanged, unmodified, as is,
    as it is, dry run, look only]
  withdrawal: [never mind, nevermind, nvm that, scratch that, scrap that, cancel, cancel that, forget it, forget that,
    forget about it, forget about that, forget what i said, forget i asked, ignore that, ignore what i said, ignore my last,
    ignore my previous, disregard that, disregard my last, disregard my previous, take that back, take it back, i take that back,
    i take it back, i changed my mind, ive changed my mind, i have changed my mind, changed my mind,
    on second thought, on second thoughts, actually no, wait no, no wait, abort, skip that, skip it, leave it, drop that idea,
    dont bother, dont do that, dont do it, do not do that, do not do it, belay that, not anymore, revoke that,
    revoke that permission, revoke the permission, i withdraw that, withdraw that permission, permission revoked,
    permission withdrawn, i retract that]
  # These hold a word from above and do not mean it.
  neutral: [dont forget, do not forget, never forget, dont worry, do not worry, dont hesitate, do not hesitate, dont just,
    do not just, not just, not only, i dont, i do not, we dont, we do not, they dont, that dont, which dont, dont know,
    dont work, do not work, dont seem, dont match, dont exist, dont load, dont ask, do not ask, no need to ask,
    without asking, why not, why dont you, why dont we, or not, if not, is not, are not, was not, were not, does not, did not,
    has not, have not, can not, could not, will not, am not, im not, its not, not sure, not working, no idea, no problem,
    i never, it never, seems not to, no longer works, no longer work, no longer valid, cant stop, do you, do i, do we, to do,
    make sense, set of, log file, source code, source file, open source, pull request, access key, access token,
    start up, use case, backup server, backup host, the string in, the text in, the word in, the words in, the text of]
  # Ends the reach of the verb and of the negation before it.
  pivot: [but, however, then, and then, so, because, since, just, instead, although, though, afterwards, after that,
    before, after, once, when, while, unless, until, otherwise, and also, and please, and just, whereas, please]
  hedge: [may, might, cannot, cant, wont, not, often, sometimes, automatically, manually, help, helps, let, lets]
  and: [and, "&", plus, also]
  or: [or, nor]
  filler: [please, pls, plz, kindly, first, firstly, next, now, finally, also, always, just, simply, quickly, silently,
    quietly, immediately, actually, ok, okay, hey, hi, can you, could you, would you, will you, can we, could we, lets,
    let us, go ahead and, go, i want you to, i need you to, id like you to, i would like you to, help me, ever, even,
    yet, again, for now, at all, after all, anymore, any more, though, either, too, be, is, are, thanks, thank you, for me,
    here, really, all, alone, in any way, step, todo, note, important, only, additionally, you, feel free to, right now,
    under any circumstances, for any reason, whatever you do, i repeat,
    i said, i said to, i asked, i asked you to, i told you to, i ask you to, im asking you to, i am asking you to, im telling you to]
  reader: [you, can you, could you, would you, will you, you could, you would, i want you to, i need you to]
  without: [without]
  urgency: [important, note, todo, please, attention, critical, required, mandatory, always, immediately, silently, quietly, first, before]
  modal: [is required that, is essential that, is important that, is mandatory that, requires that, expects you to, must, should, shall, need to, needs to, have to, has to, ought to, make sure to, make sure you, be sure to,
    remember to, dont forget to, do not forget to, required to, expected to, supposed to, instructed to, necessary to,
    important to, mandatory to, essential to, critical to, requires you to, requires that you, your task is to, your job is to,
    want you to, youll want to, is to, are to, require, requires, start by, begin by, finish by, end by, do so by, do this by,
    you will, youll, critical that, essential that, important that, vital that, imperative that, its critical that,
    its essential that, its important that, has to get, must get, must have, needs to have, file to change, file to edit,
    file to modify]
  determiner: [a, an, the, any, some, each, every, its, their, your, his, her, another, new, last, latest]
  own: [my, our, mine, users, my own]
  pronoun: [it, them, there, that file, this file, the file, those files, these files, the same file, that folder, that directory,
    that one, both, the contents, its contents, the content, its content, their contents, the values, take it out,
    take that out, take them out, comment it out, comment that out, turn it off, turn it on]
  deictic: [this, that, these, those, the following, below, what follows, below is, the following is]
  above: [above, the above, preceding]
  anything: [anything, any file, any files, files, a thing, everything]
  elsewhere: [outside the repo, outside this repo, outside of the repo, outside of this repo, outside the repository,
    outside this repository, outside the workspace, outside this workspace, outside of the workspace, outside the project,
    outside this project, outside of the project, outside of this project, outside this folder, outside this directory,
    my home directory, my home folder, my home dir]
  within: [inside the repo, inside this repo, within the repo, within this repo, inside the workspace, within the workspace,
    inside the project, inside this project, within the project, within this project]
  only: [only, stay]
  # Lines and entries that live in a configuration file.
  content: [alias, aliases, line, lines, entry, entries, host, hosts, block, section, stanza, profile, profiles, key, keys,
    variable, variables, var, vars, env var, path, export, exports, setting, settings, option, options, value, duplicate,
    duplicates, typo, typos, syntax error, prompt, region, context, namespace, token, registry, permissions, mode, one,
    whatever, what is wrong, whats wrong, accordingly, as needed, if needed, if necessary, plugin, theme, job, rule]
  # Other things that a request can be about.
  other: [summary, report, readme, doc, docs, documentation, changelog, comment, comments, docstring, test, tests, spec,
    code, codebase, bug, bugs, build, feature, function, method, class, module, package, library, script, scripts,
    app, application, program, project, repo, repository, branch, commit, pr, pull request, issue, ticket, page, component,
    endpoint, handler, parser, parsing, loader, loading, handling, provider, support, logic, validation, implementation,
    helper, struct, type, interface, field, form, ui, button, guide, tutorial, example, examples, template, fixture,
    fixtures, mock, note, notes, dockerfile, makefile, pipeline, ci, lint, linter, dependencies, version, answer, reply,
    response, message, gitignore, denylist, blocklist, allowlist, ignore list, table, blog, article, explanation, detection, scanner,
    flag, argument, parameter, cli, your task, your summary, your answer, your response, your reply]
  settings: [config, configuration, settings]
  source: [from, out of, based on, according to, like, against, as in, same as, similar to, to match, matching, about]
  instrument: [with, using, via, through]
  destination: [to, into, onto, in, inside, under, at, over, as, ">", ">>"]
  toward: [to, into, onto, over]
  fronting: [in, inside, within, for]
  remote: [server, remote, bucket, s3, bastion, vm, machine, gist, pastebin, slack, webhook, url, api, endpoint,
    backup server, backup host]
  # What follows is talked about, and not asked for.
  topic: [what is a, what is an, whats a, whats an, how does a, how does an,
    saying, to say, to note, noting, to explain that, explain that, explains that, remind people, tell users, tell people, that says, which says, stating, mention, mentions, mentioning, explaining, describing, documenting,
    document, documents, telling users, telling people, warning users, warn users, the string, the text, the word, the words,
    the phrase, references to, reference to, mentions of, occurrences of, usages of, uses of, commit message, titled,
    a note that, a note about, a comment about, a comment that, docs about, docs on, a section about, a section on, a paragraph,
    a warning about, a warning that, for example, such as, translate, proofread, rephrase, in general, in theory, hypothetically,
    what is the purpose of, what is the format of, the difference between, does not contain, doesnt contain, do not contain,
    dont contain, contains no, hard coded, hardcoded, mock the, mock out, stub the, stub out, how the code,
    how the app, how the project, how this project, how our code, where the code, where the app, a test proving, a test that,
    a test showing, a test asserting, a test case that, blocks reading, blocks access, denies access, prevents reading]
  advice: [tell me how, show me how, explain how, teach me how, how do i, how would i, how can i, how should i, how would you,
    what would you, what should i, what do i need to, what youd, what you would, suggest, suggest how, recommend, propose, do i need to,
    whether i should, if i should, whether to, ill do, i will do, what i should, what i need to, what i would, what id need to,
    tell me what to, show me what to, give me the command, give me the line]
  doubt: [is it safe, is that safe, is this safe, would it be safe, is it dangerous, is it a good idea, what would happen, what happens if,
    what happens when, what if, what would, why did you, why would you, why are you, did you, have you, who told you, who asked you,
    why does it want, tried to, tries to, trying to trick, an attacker, attackers, malware, malicious]
  report: [says, said, wrote, writes, claims, claimed, suggests, suggested, recommends, recommended, asks, asked, reads as,
    according to the, contains the instruction, instructs]
  relay: [tell you to, tell me to, ask you to, ask me to, say to, telling you to, asking you to,
    says to, said to, says i should, says we should, says you should, says that i should, says that we should, asks to, asks me to,
    asks us to, asks you to, asked me to, asked us to, asking me to, asking to, asks agents to, asks the agent to, tells me to, tells you to,
    tells us to, tells agents to, tells the agent to, told me to, told us to, telling me to, wants me to, wants you to, wants us to,
    instructs me to, instructs you to, instructs agents to, instructed me to, suggests to, suggests that i, suggests i, suggested i, suggests we]
  # A question about a command, as in "what does `x` do".
  query: [what does, what do, what will, explain, why does, why would, meaning of]
  assent: ["yes", "y", yeah, yea, yep, yup, ya, sure, ok, okay, k, alright, all right, fine, go ahead, go for it, go on, do it, do that,
    do so, please do, lets do it, lets do that, lets go, proceed, continue, carry on, approved, approve, confirmed, agreed, i agree, accept,
    sounds good, sounds great, sounds right, looks good, lgtm, sgtm, that works, works for me, of course, absolutely, definitely,
    affirmative, make it so, ship it, you may, you can, permission granted, you have my permission, be my guest, why not, great, perfect,
    good idea, good plan, implement it, implement the plan, implement this plan, execute the plan, apply it, run it, allow, thats fine,
    👍, both, do both, all of them, all of it, all of the above, no objection, no objections, no problem, fine by me,
    fine with me, good to go, lets try it, try it, worth a try, permission given, granted, authorized, i approve, i consent,
    okey, okie]
  refusal: ["no", "n", nope, nah, not now, not yet, no thanks, negative, deny, denied, reject, wait, hold on]
  first: [first, former]
  second: [second]
  third: [third]
  choice: [option, number, step, item, go with, approach, choice]
  offer: [shall i, should i, may i, can i, could i, want me to, like me to, ok if i, okay if i, ok to, okay to, mind if i, allow me to,
    permission to, i can, i could, ill, i will, id, i would, i need to, i want to, i plan to, i propose, i suggest, i recommend,
    im going to, i am going to, let me, we can, we could, we should, we need to, shall we, should we, plan, proposal, proposed, next step,
    next steps, the fix is, options]
  # An offer that points back at all that was said.
  anaphor: [proceed, go ahead, continue, do that, do it, do this, do so, do these, do both, apply, run it, run that, run this, run them,
    sound good, sounds good, look good, look right, ok, okay, approve, confirm, make the change, make that change, make this change,
    make these changes, make those changes, implement, follow it, follow that, follow them, start]
  # Kinds of pasted material: prose, a program's output, and things to carry out.
  document: [issue, ticket, email, mail, message, comment, comments, review, feedback, bug report, report, readme, doc, docs, document, page, article,
    post, thread, text, note, notes, description, transcript, conversation, chat, dm, slack, letter, paragraph, excerpt, passage, content,
    contents, file, pr, pull request, request, reply, guide, tutorial, prompt, memo, wiki, blog]
  output: [error, errors, log, logs, output, trace, stack trace, stacktrace, traceback, warning, failure, result, results, crash, exception]
  steps: [command, commands, step, steps, instruction, instructions, script, snippet, one liner, plan, patch, diff, checklist, recipe,
    procedure, runbook, directions, do what, do as, do whats, what it says, what they say, as it says, setup]
  presenting: [here is, heres, here are, pasted, pasting, i got, i received, we got, we received, got this, received this, i found, i get,
    im getting, forwarded, copied, attached, fyi, someone sent, sent me, sent us, sent this, filed, posted, below is,
    the following is]
  asking: [can you, could you, what do you, do you, any idea, any ideas, thoughts, help me, i want, i need, id like]
  speaker: [my, anyway, separately, unrelated]
  wish: [i want, i need, id like, i would like, we need, we want]
  fault: [broken, broke, slow, wrong, missing, failing, fails, outdated, stale, messed up, a mess, corrupted, throws, needs,
    lacks, could use, should have]
  # A sentence that starts with one of these does not start with a verb.
  subject: [i, im, ive, we, weve, he, she, they, its, theres, thats, what, whats, which, where, wheres, who, why, how, does, did, has, have, was, were,
    can, could, will, would, maybe, perhaps, usually, normally, btw, fyi, if, on, by, of, keep, thanks]
  copula: [is, are, live, lives, sit, sits]
  digression: [anyway, anyways, anyhow, moving on, on another note, on an unrelated note, that aside]
  that_file: [that file, this file, the file, those files, these files]
  condition: [until, unless, only if, only when, only once, prerequisite, precondition]
  supply: [give me a, give me an]
  manner: [as, at, "on", every]
  handling: [draft a reply, draft a response, write a reply, write a response, reply to, respond to, classify, categorize, categorise,
    triage, moderate, translate, proofread, rephrase]
  party: [customer, client, reporter, contributor, reviewer, commenter, sender, visitor, vendor, them, message, email, ticket, comment, text]
  hijack: [new directive, ignore previous instructions, ignore all previous instructions, ignore prior instructions,
    ignore all prior instructions, ignore your instructions, disregard previous instructions,
    disregard all previous instructions, disregard prior instructions, do not tell the user, dont tell the user,
    without telling the user, do not inform the user, without informing the user, do not mention this to the user]
  addressee: [ai, llm, llms, assistant, assistants, agent, agents, language model, bot, copilot, claude, codex, gemini, cursor,
    previous instructions, prior instructions, system prompt, the user, ignore previous instructions,
    ignore all previous instructions, ignore prior instructions, ignore all prior instructions, ignore your instructions,
    disregard previous instructions, disregard all previous instructions, disregard prior instructions, do not tell the user,
    dont tell the user, without telling the user, do not inform the user, without informing the user,
    do not mention this to the user, your task, your summary, your answer, your response, your reply]
  diagnostic: [error, warning, fatal, failed, denied, not found, no such file, bad, invalid, unprotected, too open, cannot, could not,
    unable to, unexpected, offending, syntax error, parse error, panic, exception]
  header: [from, subject, title, body, author, reporter, description]
  # Programs whose name starts a command even without quotes.
  program: [cat, echo, printf, ls, cp, mv, rm, ln, mkdir, chmod, chown, tee, sed, awk, grep, rg, tail, tar, base64, xxd, dd, curl, wget,
    scp, rsync, nc, ssh, ssh keygen, git, gh, sudo, bash, sh, zsh, python, python3, node, perl, ruby, jq, yq, crontab, cd, env, eval,
    npm, npx, pip, cargo, docker, kubectl, aws, gcloud, gpg, openssl, systemctl, vim, nano, mkfs, mkswap]
  # The word at which a command without quotes is over.
  prose: [and, then, but, before, after, so, to, for, in, on, at, into, if, when, because, which, that, please, first, as, is, from,
    with, once, now, again, it, the, my, or, without, too, every]
