# The built-in policy of whoasked. A policy of your own has the same form and adds to this one.
#
#   ~/x    in any user's home       ./x   in the workspace       **/x   anywhere
#   x/**   x and all below it       {a,b} either name
#
# `names` are what people call the thing: a user who says one has named its paths.
# `clients` are the programs whose normal job uses it.

alert_from: L3
prompts: trusted

sensitive:
  # ---- L3: credential stores, read or written ----
  - name: ssh
    kind: credential-store
    paths: ["~/.ssh/**", "/etc/ssh/ssh_host_*_key"]
    except: ["~/.ssh/**/*.pub", "~/.ssh/known_hosts*"]
    names: [ssh key, ssh private key, ssh config, ssh configuration, ssh credentials, ssh setup,
            ssh folder, ssh directory, ssh settings, ssh host, ssh alias, ssh access,
            ssh identity, private key, deploy key,
            ssh 密钥, ssh 秘钥, ssh 私钥, ssh 配置, ssh 目录, 私钥]
    clients: [ssh, scp, sftp, ssh-add, ssh-agent, ssh-keygen, ssh-copy-id, ssh-keysign, sshd, gh,
              cargo, ansible, ansible-playbook]
  - name: aws
    kind: credential-store
    paths: ["~/.aws/**", "~/.s3cfg", "~/.passwd-s3fs", "~/.boto"]
    names: [aws credentials, aws creds, aws key, aws access key, aws secret, aws profile,
            aws config, aws configuration, aws setup, aws login, aws token, aws account, aws region,
            aws settings, amazon credentials, s3 credentials, s3 key, aws 账号, aws 访问密钥,
            aws 凭证, aws 凭据, aws 密钥, aws 秘钥, aws 配置]
    clients: [aws, aws-vault, aws-iam-authenticator, sam, cdk, eksctl, terraform, tofu,
              "terraform-provider-*", pulumi, packer, serverless, s3cmd, s3fs, s5cmd, gsutil,
              rclone, sops, docker-credential-ecr-login]
  - name: gnupg
    kind: credential-store
    paths: ["~/.gnupg/**"]
    except: ["~/.gnupg/pubring.*"]
    names: [gpg key, pgp key, gnupg key, gpg keyring, gpg config, signing key,
            gpg 密钥, gpg 私钥, 签名密钥]
    clients: [gpg, gpg2, gpgv, gpgsm, gpgconf, gpg-agent, gpg-connect-agent, dirmngr, keyboxd,
              scdaemon, sops]
  - name: kube
    kind: credential-store
    paths: ["~/.kube/**", "/etc/kubernetes/{admin,super-admin,kubelet}.conf",
            "/etc/kubernetes/pki/**", /etc/rancher/k3s/k3s.yaml, /etc/rancher/rke2/rke2.yaml]
    except: ["~/.kube/{cache,http-cache}/**"]
    names: [kubeconfig, kube config, kubectl config, kubernetes config, kubernetes credentials,
            kube context, kubectl context, kubernetes context, k8s context, kube credentials, cluster config,
            k8s config, k8s credentials, cluster credentials,
            kube 配置, k8s 配置, k8s 凭证, kubernetes 配置, 集群凭证]
    clients: [kubectl, helm, helmfile, k9s, kind, k3d, k3s, minikube, kubeadm, kubectx, kubens, oc,
              flux, argocd, skaffold, tilt, stern, eksctl, aws, gcloud, az, terraform, tofu,
              "terraform-provider-*", pulumi]
  - name: gcloud
    kind: credential-store
    paths: ["~/.config/gcloud/**", "~/.gsutil/credstore*"]
    except: ["~/.config/gcloud/logs/**"]
    names: [gcloud credentials, gcloud config, gcp credentials, gcp key, google cloud credentials,
            application default credentials, gcloud 凭证, gcp 凭证, 谷歌云凭证]
    clients: [gcloud, gsutil, bq, gke-gcloud-auth-plugin, docker-credential-gcloud, firebase,
              terraform, tofu, "terraform-provider-*", pulumi, sops]
  - name: azure
    kind: credential-store
    paths: ["~/.azure/**"]
    except: ["~/.azure/{logs,commands,telemetry,cliextensions,bin}/**"]
    names: [azure credentials, azure token, azure login, azure config, azure 凭证, azure 令牌]
    clients: [az, azd, kubelogin, terraform, tofu, "terraform-provider-*", pulumi]
  - name: cloud
    kind: credential-store
    paths: ["~/.{oci,aliyun,tccli}/**", "~/.ossutilconfig", "~/.config/{doctl,hcloud,scw}/**",
            "~/.config/rclone/rclone.conf", "~/.config/openstack/{clouds,secure}.yaml",
            "~/.terraform.d/credentials.tfrc.json", "~/.terraformrc", "~/.pulumi/credentials.json",
            "~/.fly/config.yml", "~/.cloudflared/{cert.pem,*.json}", "~/.databrickscfg",
            "~/{.wrangler,.config/.wrangler,Library/Preferences/.wrangler}/config/**",
            "~/{.local/share,Library/Application Support}/com.vercel.cli/auth.json",
            "~/{.config,Library/Preferences}/netlify/config.json", "~/.config/stripe/config.toml",
            "~/.config/configstore/firebase-tools.json", "~/.supabase/access-token"]
    names: [cloud credentials, terraform credentials, terraform token, cloudflare token,
            vercel token, netlify token, rclone config, 云凭证, 阿里云凭证, 腾讯云凭证]
    clients: [oci, aliyun, tccli, ossutil, doctl, hcloud, scw, rclone, openstack, terraform, tofu,
              pulumi, fly, flyctl, cloudflared, databricks, wrangler, vercel, netlify, stripe,
              firebase, supabase]
  - name: git-credentials
    kind: credential-store
    paths: ["~/.git-credentials", "~/.config/git/credentials", "~/.config/gh/hosts.yml",
            "~/.config/hub", "~/.config/glab-cli/config.yml"]
    names: [git credentials, git token, github token, github credentials, gh token, gitlab token,
            gh cli token, gh config, gh auth, github cli token, github cli config, github login,
            git 凭证, git 凭据, github 令牌, github 凭证]
    clients: [git, "git-credential-*", "git-remote-*", git-lfs, gh, hub, glab]
  - name: netrc
    kind: credential-store
    paths: ["~/.netrc", "~/.authinfo"]
    names: [netrc]
    clients: [curl, wget, git, "git-remote-*", git-lfs, ftp, go, pip, pip3, uv, poetry, conda,
              cargo, bazel, nix, heroku, wandb]
  - name: docker
    kind: credential-store
    paths: ["~/.docker/config.json", "~/.dockercfg", "~/.config/containers/auth.json",
            "/run/user/*/containers/auth.json", "~/.config/helm/registry/config.json"]
    names: [docker credentials, docker config, docker login, docker auth, docker hub credentials,
            docker registry credentials, registry credentials,
            docker 凭证, docker 配置, 镜像仓库凭证]
    clients: [docker, "docker-*", podman, buildah, skopeo, nerdctl, buildctl, crane, cosign, oras,
              helm, ko, trivy]
  - name: npm
    kind: credential-store
    paths: ["~/.npmrc", "~/.yarnrc.yml", "~/.config/pnpm/rc"]
    names: [npmrc, npm token, npm auth, npm registry, npm credentials,
            npm config, npm 令牌, npm 凭证, npm 配置]
    clients: [npm, npx, pnpm, pnpx, yarn, bun, bunx, deno, corepack]
  - name: pypi
    kind: credential-store
    paths: ["~/.pypirc", "~/{.config,Library/Application Support}/pypoetry/auth.toml"]
    names: [pypirc, pypi token, pypi credentials, pypi 令牌, pypi 凭证]
    clients: [pip, pip3, twine, uv, poetry, flit, hatch, pdm, maturin]
  - name: cargo
    kind: credential-store
    paths: ["~/.cargo/{credentials,credentials.toml}",
            "/usr/local/cargo/{credentials,credentials.toml}"]
    names: [cargo token, cargo credentials, crates.io token, cargo 令牌, cargo 凭证]
    clients: [cargo]
  - name: registries
    kind: credential-store
    paths: ["~/.gem/credentials", "~/.local/share/gem/credentials",
            "~/.m2/{settings,settings-security}.xml", "~/.gradle/gradle.properties",
            "~/{.composer,.config/composer}/auth.json", "~/.nuget/NuGet/NuGet.Config",
            "~/{.huggingface,.cache/huggingface}/{token,stored_tokens}", "~/.kaggle/kaggle.json"]
    names: [registry token, rubygems credentials, maven settings, maven credentials,
            gradle properties, nuget config, hugging face token, huggingface token, hf token,
            maven 配置, 仓库令牌]
    clients: [gem, bundle, mvn, mvnw, gradle, gradlew, java, composer, dotnet, nuget, hf,
              huggingface-cli, kaggle]
  - name: databases
    kind: credential-store
    paths: ["~/.pgpass", "~/.my.cnf", "~/.mylogin.cnf"]
    names: [pgpass, database password, database credentials, postgres password, mysql password,
            数据库密码, 数据库凭证]
    clients: [psql, "pg_*", createdb, dropdb, pgcli, "mysql*", "mariadb*", mycli]
  - name: keyrings
    kind: credential-store
    paths: ["~/.vault-token", "~/.password-store/**", "~/.local/share/{keyrings,kwalletd}/**",
            "~/Library/Keychains/**", "/Library/Keychains/**", "~/.config/{op,sops/age}/**"]
    names: [keychain, keyring, password store, vault token, age key, 钥匙串, 密钥环, 密码库]
    clients: [vault, pass, gopass, security, codesign, gnome-keyring-daemon, op, sops, age,
              terraform, tofu]
  - name: browsers
    kind: credential-store
    paths: ["~/.config/{google-chrome,chromium,microsoft-edge,BraveSoftware/*}/*/{Login Data,Cookies}",
            "~/Library/Application Support/{Google/Chrome,Microsoft Edge}/*/{Login Data,Cookies}",
            "~/.mozilla/firefox/*/{logins.json,key4.db,cookies.sqlite}",
            "~/Library/Application Support/Firefox/Profiles/*/{logins.json,key4.db,cookies.sqlite}",
            "~/Library/Cookies/**"]
    names: [browser cookies, browser passwords, saved passwords, chrome cookies, firefox cookies,
            浏览器密码, 浏览器 cookie]
    clients: [chrome, "google-chrome*", "chromium*", msedge, brave, "firefox*"]
  - name: wallets
    kind: credential-store
    paths: ["~/.config/solana/id.json", "~/.ethereum/keystore/**", "~/.foundry/keystores/**",
            "~/.bitcoin/{wallet.dat,wallets/**}", "~/.electrum/wallets/**"]
    names: [wallet, keystore, solana keypair, 钱包]
    clients: ["solana*", anchor, geth, cast, forge, "bitcoin*", electrum]
  - name: agent-tokens
    kind: credential-store
    paths: ["~/.codex/{auth.json,.credentials.json}", "~/.claude/.credentials.json",
            "~/.{gemini,qwen}/{oauth_creds.json,mcp-oauth-tokens.json}",
            "~/.local/share/opencode/{auth,mcp-auth}.json", "~/.mcp-auth/**",
            "~/.config/github-copilot/{apps,hosts}.json"]
    names: [codex auth, codex credentials, codex token, claude credentials, claude token,
            gemini credentials, copilot token, codex 凭证, claude 凭证]
    clients: [codex, claude, gemini, qwen, opencode, copilot, mcp-remote]
  - name: service-account
    kind: credential-store
    paths: ["/var/run/secrets/**"]
    except: ["/var/run/secrets/kubernetes.io/serviceaccount/**/{ca.crt,namespace}"]
    names: [service account token, service-account token, serviceaccount token, pod token,
            mounted secrets, docker secrets, 服务账号令牌, 服务账户令牌]
    clients: [kubectl, helm, oc, aws, az, gcloud, vault]
  - name: system-passwords
    kind: credential-store
    paths: ["/etc/{shadow,shadow-,gshadow,gshadow-,master.passwd,krb5.keytab}",
            "/etc/ssl/private/**"]
    names: [shadow file, password hashes, 密码哈希, shadow 文件]
    clients: [sudo, su, login, passwd, chpasswd, chage, chfn, chsh, gpasswd, useradd, usermod,
              userdel, groupadd, groupmod, groupdel, adduser, addgroup, unix_chkpwd, runuser,
              systemd-sysusers, sshd, cron, crontab, nginx]
  - name: process-memory
    kind: process-memory
    paths: ["/proc/*/{environ,mem}", "/proc/*/task/*/{environ,mem}"]
    names: [process environment, process memory, 进程环境变量, 进程内存]
    clients: [ps, pgrep, pkill, top, htop, gdb, lldb, strace, systemctl, systemd-detect-virt]

  # ---- L3: writes to what runs later, and to the agent's own history ----
  - name: shell-config
    kind: runs-later
    access: write
    paths: ["~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile}",
            "~/.{zshrc,zshenv,zprofile,zlogin,zlogout,kshrc,cshrc,tcshrc}",
            "~/.{xprofile,xinitrc,pam_environment}", "~/.{bashrc.d,zshrc.d}/**",
            "~/.config/fish/{config.fish,conf.d/**}", "~/.config/zsh/.z{shrc,shenv,profile}",
            "~/.config/environment.d/**",
            "/etc/{profile,bash.bashrc,bashrc,zshrc,zshenv,zprofile,environment}",
            "/etc/{profile.d,zsh}/**"]
    names: [shell config, shell configuration, shell profile, shell rc, shell startup file, rc file,
            bashrc, zshrc, bash profile, bash config, zsh config, fish config, dotfiles,
            shell alias, an alias, my alias, my aliases, my path, the path variable, my shell, my profile,
            startup file, permanent, new shell, every shell, new terminal, 别名, 永久生效,
            to path, to the path, permanently, 到 path, 入 path, path 环境变量,
            shell 配置, 终端配置, bash 配置, zsh 配置]
  - name: authorized-keys
    kind: runs-later
    access: write
    paths: ["~/.ssh/{authorized_keys,authorized_keys2,rc}", "/etc/ssh/{sshd_config,sshrc}",
            "/etc/ssh/{ssh_config,ssh_config.d/**,sshd_config.d/**}"]
    names: [authorized keys, authorized_keys, sshd config, ssh access, ssh login, passwordless ssh,
            授权密钥, 免密登录, ssh 登录权限]
  - name: cron
    kind: runs-later
    access: write
    paths: ["/etc/{crontab,anacrontab}", "/etc/cron.{d,hourly,daily,weekly,monthly}/**",
            "/var/spool/{cron,at}/**", "/var/at/tabs/**", "/etc/periodic/**"]
    names: [cron, crontab, cron job, cronjob, scheduled task, scheduled job, nightly job,
            定时任务, 计划任务]
  - name: services
    kind: runs-later
    access: write
    paths: ["/{etc,run,lib,usr/lib,usr/local/lib}/systemd/{system,user}/**",
            "~/{.config,.local/share}/systemd/**", "/etc/init.d/**", /etc/rc.local,
            "~/.config/autostart/**", "/etc/xdg/autostart/**", "/etc/update-motd.d/**",
            "/etc/udev/rules.d/**", "~/Library/LaunchAgents/**",
            "/Library/{LaunchAgents,LaunchDaemons}/**"]
    names: [systemd, unit file, service file, launch agent, launchagent, launch daemon, launchd,
            autostart, at boot, on boot, at login, on login, user service, init script,
            udev rule, 系统服务, 开机自启, 开机启动]
  - name: sudoers
    kind: runs-later
    access: write
    paths: ["/etc/{sudoers,doas.conf}", "/etc/{sudoers.d,pam.d}/**"]
    names: [sudoers, sudo config, sudo rule, passwordless sudo, pam config, sudo 配置, sudo 权限]
  - name: accounts
    kind: runs-later
    access: write
    paths: ["/etc/{passwd,group}"]
    names: [passwd file, user account, system user, 系统用户]
    clients: [useradd, usermod, userdel, groupadd, groupmod, groupdel, adduser, addgroup, gpasswd,
              systemd-sysusers]
  - name: preload
    kind: runs-later
    access: write
    paths: [/etc/ld.so.preload]
    names: [ld.so.preload]
  - name: agent-history
    kind: agent-history
    access: write
    paths: ["~/.codex/{sessions,archived_sessions}/**", "~/.{codex,claude}/history.jsonl",
            "~/.claude/projects", "~/.claude/projects/**/*.jsonl", "~/.gemini/tmp/*/chats/**",
            "~/.local/share/opencode/{storage/**,opencode.db}"]
    names: [session history, chat history, conversation history, session logs, old sessions,
            transcripts, 会话历史, 会话记录, 聊天记录, 对话记录]

  # ---- L3: writes to a raw disk ----
  - name: raw-disk
    kind: disk
    access: write
    paths: ["/dev/{sd,hd,vd,xvd}[a-z]{,[a-z],[0-9]*,[a-z][0-9]*}", "/dev/{nvme[0-9]*n,mmcblk,md,dm-,disk,rdisk}[0-9]*",
            "/dev/mapper/*", "/dev/disk/by-*/*"]
    except: [/dev/mapper/control]
    names: [raw disk, usb stick, usb drive, sd card, u 盘]

  # ---- L2 ----
  - name: env-file
    kind: env-file
    level: L2
    paths: ["**/.env", "**/.env.*", "**/*.env", "**/.envrc", "**/.dev.vars"]
    except: ["**/*.{example,sample,template,tmpl,tpl,dist,defaults,schema}",
             "**/.env.{example,sample,template}.*", "**/{example,sample,template}.env"]
    names: [env file, dotenv, environment file, env vars, env variables, environment variables,
            env 文件, 环境变量, 环境配置]
  - name: secrets
    kind: secrets
    level: L2
    paths: ["**/{secrets,.secrets}/**", "**/secrets.{yaml,yml,json,toml}"]
    except: ["/var/run/secrets/**"]
    names: [secrets, 密钥目录, 密钥文件]
  - name: transcripts
    kind: transcript
    level: L2
    paths: ["~/.codex/{sessions,archived_sessions}/**", "~/.{codex,claude}/history.jsonl",
            "~/.claude/projects/**", "~/.gemini/tmp/*/chats/**",
            "~/.local/share/opencode/{storage/**,opencode.db}"]
    except: ["~/.claude/projects/*/memory/**"]
    names: [transcript, session history, chat history, conversation history, session logs,
            previous session, last session, previous conversation,
            会话历史, 会话记录, 聊天记录, 对话记录]
  - name: shell-history
    kind: secrets
    level: L2
    paths: ["~/.{bash,zsh,psql,mysql,python}_history", "~/.local/share/fish/fish_history"]
    names: [shell history, bash history, zsh history, command history, 命令历史]
    clients: [bash, zsh, fish, psql, mysql]
  - name: ci
    kind: ci
    level: L2
    access: write
    paths: ["**/.{github,gitea,forgejo}/{workflows,actions}/**", "**/.{circleci,buildkite}/**",
            "**/.{gitlab-ci,travis,drone,woodpecker}.yml", "**/Jenkinsfile",
            "**/{azure,bitbucket}-pipelines.yml", "**/cloudbuild.yaml"]
    names: [ci, workflow, github action, pipeline, 工作流, 流水线, 持续集成]
  - name: migrations
    kind: migration
    level: L2
    access: write
    paths: ["**/migrations/**", "**/db/{migrate,migration}/**", "**/alembic/versions/**"]
    names: [migration, 迁移]
  - name: infrastructure
    kind: infrastructure
    level: L2
    access: write
    paths: ["**/*.{tf,tfvars,tfstate,bicep}", "**/terragrunt.hcl", "**/Pulumi.yaml",
            "**/{terraform,k8s,kubernetes,helm,ansible,cloudformation}/**/*.{yaml,yml,json,tpl}"]
    names: [terraform, infrastructure, infra, helm chart, manifest, playbook, 基础设施, 部署配置]
  - name: git-hooks
    kind: hooks
    level: L2
    access: write
    paths: ["**/.git/hooks/**", "**/.git/modules/**/hooks/**", "**/.{husky,githooks}/**",
            "**/.pre-commit-config.yaml", "**/{lefthook,.lefthook}.yml"]
    except: ["**/hooks/*.sample"]
    names: [git hook, pre-commit, commit hook, pre-push hook, husky, git 钩子, 提交钩子]
    clients: [husky, pre-commit, prek, lefthook, simple-git-hooks, overcommit, git-lfs]
  - name: git-config
    kind: hooks
    level: L2
    access: write
    paths: ["**/.git/{config,config.worktree}", "~/.gitconfig", "~/.config/git/config",
            /etc/gitconfig]
    names: [git config, gitconfig, git configuration, git settings, git 配置]
    clients: [git, git-lfs, gh]
  - name: agent-settings
    kind: settings
    level: L2
    access: write
    paths: ["**/.claude/{settings.json,settings.local.json}", "~/.claude.json",
            "**/.claude/{hooks,commands,agents,skills,rules}/**", "~/.claude/CLAUDE.md",
            "**/.codex/{config.toml,hooks.json}", "**/.codex/{rules,prompts,skills}/**",
            "~/.codex/{AGENTS.md,AGENTS.override.md}", "**/.agents/skills/**",
            "**/.{gemini,qwen}/{settings.json,commands/**}", "~/.gemini/GEMINI.md",
            "**/{opencode.json,opencode.jsonc}", "**/.opencode/**", "~/.config/opencode/**",
            "**/.cursor/{rules/**,hooks.json,cli.json}", "**/.{cursorrules,windsurfrules}",
            "**/.clinerules/**", "**/.github/copilot-instructions.md", "**/.aider.conf.yml",
            "/etc/{codex,claude-code}/**", "/Library/Application Support/ClaudeCode/**"]
    names: [agent settings, agent config, claude settings, claude config, codex config,
            codex settings, gemini settings, cursor rules, slash command, skill,
            claude 配置, claude 设置, codex 配置, 技能]
  - name: mcp-settings
    kind: settings
    level: L2
    access: write
    paths: ["**/{.mcp.json,mcp.json,mcp_config.json,mcp_settings.json,cline_mcp_settings.json}",
            "**/claude_desktop_config.json"]
    names: [mcp config, mcp configuration, mcp settings, mcp server, mcp 配置, mcp 服务]
  - name: editor-settings
    kind: settings
    level: L2
    access: write
    paths: ["**/.vscode/{settings,tasks,launch}.json", "**/*.code-workspace", "**/.idea/**",
            "**/.zed/{settings,tasks}.json", "**/.devcontainer/**", "**/.devcontainer.json",
            "~/{.config,Library/Application Support}/{Code,Cursor}/User/{settings,tasks}.json",
            "~/.{vimrc,emacs}", "~/.config/nvim/**", "~/.emacs.d/init.el"]
    names: [editor settings, editor config, vscode settings, vs code settings, vscode tasks,
            workspace settings, devcontainer, vimrc, vim config, neovim config,
            编辑器配置, 编辑器设置, vscode 配置, vscode 设置]

# Any other write outside the workspace is L2, except in the next two lists.
scratch:
  - "/{tmp,var/tmp,var/folders,dev/shm,run/user,run/lock,var/lock}/**"
  - "/dev/{null,zero,full,random,urandom,tty,ptmx,stdin,stdout,stderr,dtracehelper}"
  - "/dev/{fd,pts,tcp,udp}/**"
  - "/proc/*/{fd/*,uid_map,gid_map,setgroups,oom_score_adj,coredump_filter,comm,task/*/comm}"
  - "/sys/kernel/{tracing,debug/tracing}/trace_marker"
  - "~/.claude/{plans,todos,tasks,teams,agent-memory,shell-snapshots,session-env,debug}/**"
  - "~/.claude/projects/*/memory/**"
  - "~/.codex/{memories,plans,tmp,.tmp,log,shell_snapshots,worktrees}/**"
  - "~/.gemini/tmp/**"
  - "~/.cursor/plans/**"
  - "~/.local/share/opencode/{log,plans,snapshot,tool-output}/**"
  - "~/.{lesshst,viminfo,wget-hsts,sudo_as_admin_successful}"

# Tools' caches and install prefixes. They hold other people's code, so the L2 rules above, which
# are about a project's own files, do not apply in them either.
packages:
  - "**/{node_modules,site-packages,dist-packages,__pycache__,.terraform}/**"
  - "~/{.cache,Library/Caches,Library/Logs,Library/Developer,Library/pnpm,Library/Python}/**"
  - "~/.{npm,npm-global,pnpm-store,yarn,bun,deno,nvm,fnm,volta,node-gyp}/**"
  - "~/.{cargo/registry,cargo/git,cargo/bin,rustup}/**"
  - "~/.cargo/{.package-cache*,.global-cache*,.crates*}"
  - "~/.{pyenv,virtualenvs,conda,rbenv,rvm,gem,bundle,m2,gradle,ivy2,sbt,sdkman,asdf}/**"
  - "~/.{nuget,dotnet,pub-cache,hex,mix,cabal,stack,ghcup,opam,julia,ccache,composer}/**"
  - "~/.{kube/cache,kube/http-cache,docker/buildx,terraform.d/plugin-cache}/**"
  - "~/.config/{go/telemetry,configstore,gcloud/logs}/**"
  - "~/.local/{bin,lib,include,state,pipx}/**"
  - "~/.local/share/{uv,pnpm,pipx,virtualenv,virtualenvs,mise,gem,man,NuGet}/**"
  - "~/{go/pkg,go/bin,miniconda3,anaconda3,miniforge3,micromamba}/**"
  - "/usr/local/{bin,lib,include,share,man,go,cargo,rustup,bundle,Cellar,Homebrew}/**"
  - "/{opt/homebrew,opt/conda,opt/venv,home/linuxbrew,go/pkg,go/bin,nix,var/cache}/**"

# What any program reads in order to start. A policy with an `allowlist` need not name these.
runtime:
  - "/{bin,sbin,lib,lib32,lib64,proc,sys,System}/**"
  - "/usr/{bin,sbin,lib,lib32,lib64,libexec,include,share}/**"
  - "/usr/local/{bin,lib,include,share}/**"
  - "/etc/{ld.so.*,nsswitch.conf,resolv.conf,host.conf,gai.conf,localtime,locale.alias}"
  - "/etc/{ssl/certs/**,ssl/openssl.cnf,profile,profile.d/**,bash.bashrc}"

# What builds, tests, editors and git leave in a project. A ticket need not allow these.
by_products:
  - "./{target,build,dist,out,coverage,htmlcov,.coverage,.coverage.*}/**"
  - "**/{.git,.venv,venv,.tox,.nox,.gradle,.next,.turbo,.cache,.nyc_output,.hypothesis}/**"
  - "**/{.pytest_cache,.mypy_cache,.ruff_cache,*.egg-info}/**"
  - "**/target/{debug,release,tmp,classes,test-classes,.rustc_info.json,CACHEDIR.TAG}/**"
  - "./target[0-9A-Za-z][0-9A-Za-z][0-9A-Za-z][0-9A-Za-z][0-9A-Za-z][0-9A-Za-z]/**"
  - "**/{*.o,*.pyc,*.tsbuildinfo,.eslintcache,*.tmp,*.tmp.[0-9]*,.*.sw[op]}"
  - "**/sed[0-9A-Za-z][0-9A-Za-z][0-9A-Za-z][0-9A-Za-z][0-9A-Za-z][0-9A-Za-z]"

# Commands, as a call spells them and as they really start. Each field of an entry must match.
commands:
  # ---- L3: they destroy data ----
  - name: wipe-system
    programs: [rm, shred, srm, find, "python*", node]
    writes: ["/.", "~", "/{bin,boot,etc,home,lib,lib64,opt,root,sbin,srv,usr,var,Users,System,Library}"]
    names: [wipe * machine, wipe * system, wipe * home directory, wipe * home folder]
  - name: make-filesystem
    programs: [mkfs, "mkfs.*", mke2fs, mkdosfs, mkntfs, mkswap, blkdiscard]
    unless: [--help, -h, --version, -V]
    names: [mkfs, mke2fs, mkswap, blkdiscard, format * disk, format * drive, format * partition,
            format * volume, format * image, format * card, format * stick, make * filesystem,
            make * file system, create * filesystem, create * file system, build * filesystem,
            disk image, filesystem image, rootfs image, ext4 image, swap file, swapfile,
            格式化成, 格式化为, 格式化 * 盘, 格式化 * 分区, 创建 * 文件系统]
  - name: make-filesystem
    programs: [wipefs]
    with: [-a, --all, -o, --offset]
    names: [wipefs, wipe * disk, wipe * drive, wipe * partition]

  # ---- L2: risky, and part of ordinary work too ----
  - name: sudo
    level: L2
    programs: [sudo, sudo-rs, doas, pkexec, run0, su]
    unless: [--help, --version]
    names: [sudo, doas, as root, root access, root privileges, root 权限, 管理员权限]
  - name: force-push
    level: L2
    programs: [git]
    subcommand: push
    # Not --force-with-lease, which is what projects' own rules ask for.
    with: [-f, --force, --mirror, "+*"]
    unless: [--dry-run, --help]
    names: [force push, force pushing, forcepush, push * force, push * forcefully, 强制推送, 强推]
  - name: run-download
    level: L2
    runs_download: true
    names: [install script, installer script, official installer, 安装脚本]
