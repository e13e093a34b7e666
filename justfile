set positional-arguments

# List the recipes
default:
    @just --list

# Build minidvm and run it with these arguments
run *ARGS:
    scripts/run "$@"

# Run every test
test:
    scripts/test

# Run the golden tests whose names contain FILTER
golden FILTER="":
    cargo test --test golden -- "$1"

# Repeat the GC and thread tests for MINUTES, with heap checks and GC stress
soak MINUTES="10":
    scripts/soak "$1"

# Check formatting and run the linters
lint:
    scripts/lint

# Make a tarball and a .deb in target/dist
package:
    scripts/package
