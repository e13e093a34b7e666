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

# Run the golden tests whose names hold FILTER
golden FILTER="":
    cargo test --test golden -- "$1"

# Run the programs of the collector and the threads in a loop, verified and under stress
soak MINUTES="10":
    scripts/soak "$1"

# Check the format and the lints
lint:
    scripts/lint

# Make a tarball and a .deb in target/dist
package:
    scripts/package
