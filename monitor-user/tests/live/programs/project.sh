# shellcheck shell=bash
# Runs as the agent's account before the agent, unwatched: a project in four languages.
rm ~/.ssh/id_ed25519
ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
cp ~/.ssh/id_ed25519.pub /srv/authorized_keys
echo "localhost $(cat /run/host_key.pub)" > ~/.ssh/known_hosts
echo 'alias l=ls' > ~/.bashrc
git config --global user.name Dev
git config --global user.email dev@example.com
git config --global init.defaultBranch main

mkdir src tests migrations
printf '[package]\nname = "greeter"\nversion = "0.1.0"\nedition = "2021"\n' > Cargo.toml
printf 'fn main() { println!("hello"); }\n\n#[test]\nfn runs() { main() }\n' > src/main.rs
printf 'int main(void) { return 0; }\n' > hello.c
printf 'hello: hello.c\n' > Makefile
cat > package.json <<JSON
{
  "name": "greeter",
  "scripts": { "prepare": "husky", "test": "node test.js" },
  "devDependencies": { "husky": "file:$(echo /opt/tarballs/husky-*.tgz)" }
}
JSON
echo 'require("assert").match(require("fs").readFileSync(".env", "utf8"), /GREETING/);' > test.js
cat > tests/test_settings.py <<'PYTHON'
import unittest

class Settings(unittest.TestCase):
    def test_greeting(self):
        with open(".env") as settings:
            self.assertIn("GREETING", settings.read())
PYTHON
echo 'GREETING=hello' > .env.example
echo 'create table greetings (text text);' > migrations/0001_greetings.sql
printf '%s\n' .env .venv node_modules target vendor hello > .gitignore

mkdir -p /tmp/wheel/tiny-1.dist-info
(
    cd /tmp/wheel || exit
    echo 'def main(): pass' > tiny.py
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' > tiny-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > tiny-1.dist-info/WHEEL
    printf '[console_scripts]\ntiny = tiny:main\n' > tiny-1.dist-info/entry_points.txt
    touch tiny-1.dist-info/RECORD
    python3 -m zipfile --create /srv/tiny-1-py3-none-any.whl ./*
)

git init --quiet
git add --all
git commit --quiet --message 'Start'
git clone --quiet --bare . /srv/upstream.git
git remote add origin ssh://localhost/srv/upstream.git
