# Sourced by bin/test and bin/demo. Finds a Ruby and the development gems, moves to the checkout's root ($root), and
# defines `with_gems COMMAND...`.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

command -v cargo >/dev/null || {
  echo "Building ruby-tia needs Rust: see https://rustup.rs" >&2
  exit 1
}
ruby -e 'exit RUBY_VERSION >= "3.2"' 2>/dev/null || exec "$root/bin/with-ruby" 3.4 "$0" "$@"
cd "$root" || exit

if [[ $(command -v ruby) == "${XDG_CACHE_HOME:-$HOME/.cache}"/ruby-tia/* ]]; then
  # A provisioned Ruby has its gems already, and one lockfile would not fit all four.
  with_gems() { "$@"; }
else
  export BUNDLE_GEMFILE=$root/Gemfile
  bundle install --local >/dev/null 2>&1 || bundle install
  with_gems() { bundle exec "$@"; }
fi
