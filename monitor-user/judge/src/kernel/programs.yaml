# What the judge knows of programs, beyond the clients in the policy. `programs` are names, and
# `arguments` is a regular expression for the arguments joined by spaces.

# The system's package manager, and all that it starts, may change the system.
package_managers:
  - { programs: [apt, apt-get, aptitude, apk, dnf, dnf-3, dnf5, microdnf, yum, zypper, pacman] }
  - { programs: [dpkg], arguments: '^(--configure|--remove|--purge|-r|-P) ' }
# Not when it is given a package file, another source, or a command to run.
not_from_repositories: >-
  (?ix) \.(deb|rpm|apk|zst)(\s|$) | (^|\s)(\./|/[^\s]*\s*$) | :// | invoke | pre-install | dir:: | rootdir
  | (^|\s)(-c|--config\S*|--root|--installroot|--repofrompath\S*|--hookdir)(\s|=|$) | pluginpath
# Nor once the session has written where it looks for commands to run.
package_manager_hooks: [/etc/apt/apt.conf, /etc/dpkg/dpkg.cfg, /var/lib/dpkg/info/, /etc/pacman.d/hooks/,
                        /etc/apk/commit_hooks.d/, /etc/dnf/plugins/, /etc/yum/pluginconf.d/]

# These install one another into a project, and the copy then reads its settings.
installers: [pip, pip3, uv, poetry, pdm, hatch, pipx, venv, virtualenv, ensurepip, npm, npx, pnpm, yarn,
             bun, corepack]

# Clients that are told to show what they read. touch/src/program/programs.txt has the others.
disclosures:
  - { programs: [ps], arguments: '^(-\S+ )*[acfhjlmnrsuvwx]*e[acefhjlmnrsuvwx]*( |$)' }
  # ssh quotes each line of a configuration that it cannot parse.
  - { programs: [ssh, scp, sftp], arguments: '(^| )-F ?\S*/id_[^/ ]*( |$)' }

# What these write to a pipe was hidden in what they read.
decoders:
  - { programs: [base64, base32, basenc, openssl], arguments: '(^| )(-[a-zA-Z]*[dD]i?|--decode)( |$)' }
  - { programs: [xxd], arguments: '(^| )-p?r' }
  - { programs: [rev, uudecode] }

# What these write to a pipe comes from a server.
downloaders:
  - { programs: [curl, wget, http, https, xh] }

# Variables that name code to load into any program.
preloads: [LD_PRELOAD, LD_AUDIT]
# Variables that do so for some programs, by the name of the executable.
hooks: { NODE_OPTIONS: node, BASH_ENV: bash, PERL5OPT: perl, RUBYOPT: ruby }
# Variables that name folders to look for libraries in.
library_paths: [LD_LIBRARY_PATH, PYTHONPATH]
