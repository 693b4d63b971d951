# make [all | install | header | check], with PREFIX and DESTDIR as usual.
PREFIX ?= /usr/local
CARGO ?= cargo
ROOT := $(abspath ../..)
BUILD := $(abspath $(or $(CARGO_TARGET_DIR),$(ROOT)/target))/release
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' $(ROOT)/Cargo.toml)
LIB := $(DESTDIR)$(PREFIX)/lib

# The 0 is the version of the binary interface.
ifeq ($(shell uname),Darwin)
SUFFIX := dylib
SHARED := libkoblitz.0.dylib
NAME_FLAG := -Wl,-install_name,@rpath/$(SHARED)
else
SUFFIX := so
SHARED := libkoblitz.so.0
NAME_FLAG := -Wl,-soname,$(SHARED)
endif

.PHONY: all install header check

all:
	$(CARGO) rustc --locked --release --lib --crate-type staticlib,cdylib -- -C link-arg=$(NAME_FLAG)

# It does not build, so that `sudo make install` needs no Rust.
install:
	install -d "$(LIB)/pkgconfig" "$(DESTDIR)$(PREFIX)/include"
	install -m 644 $(BUILD)/libkoblitz_c.a "$(LIB)/libkoblitz.a"
	install -m 755 $(BUILD)/libkoblitz_c.$(SUFFIX) "$(LIB)/$(SHARED)"
	ln -sf $(SHARED) "$(LIB)/libkoblitz.$(SUFFIX)"
	install -m 644 include/koblitz.h "$(DESTDIR)$(PREFIX)/include"
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(VERSION)|' koblitz.pc.in >"$(LIB)/pkgconfig/koblitz.pc"

HEADER := include/koblitz.h
header:
	cbindgen --quiet --config cbindgen.toml --output $(HEADER).new src/lib.rs
	sed 's/^    KOBLITZ_STATUS_/    KOBLITZ_/' $(HEADER).new >$(HEADER)
	rm $(HEADER).new

# Builds the tests and examples against an installed copy, under AddressSanitizer, and runs them.
CHECK := $(BUILD)/c-check
PKG := PKG_CONFIG_PATH=$(CHECK)/lib/pkgconfig pkg-config koblitz
FLAGS := -g -Wall -Wextra -pedantic -Werror -fsanitize=address,undefined -fno-sanitize-recover=all
SHARED_FLAGS := $$($(PKG) --cflags --libs) -Wl,-rpath,$(CHECK)/lib
STATIC_FLAGS := $$($(PKG) --cflags --libs --static | sed 's|-lkoblitz|$(CHECK)/lib/libkoblitz.a|')
REGTEST := $(ROOT)/examples/regtest

check: all
	$(MAKE) install PREFIX=$(CHECK) DESTDIR=
	$(CC) -std=c99 $(FLAGS) tests/api.c -o $(CHECK)/api $(SHARED_FLAGS)
	$(CC) -std=c99 $(FLAGS) examples/scan.c -o $(CHECK)/scan $(STATIC_FLAGS)
	$(CXX) -std=c++17 $(FLAGS) -pthread examples/verify_block.cpp -o $(CHECK)/verify_block $(SHARED_FLAGS)
	$(CHECK)/api
	$(CHECK)/scan <$(REGTEST)/tweaks.csv >$(CHECK)/found.csv
	cut -d, -f4,6,8 $(REGTEST)/matches.csv | sort >$(CHECK)/expected.csv
	sort $(CHECK)/found.csv | diff $(CHECK)/expected.csv -
	$(CHECK)/verify_block
