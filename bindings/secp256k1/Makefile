# make [all | install | headers | bench], with PREFIX and DESTDIR as usual. For systems with ELF libraries.
PREFIX ?= /usr/local
CARGO ?= cargo
RELEASE := $(abspath $(or $(CARGO_TARGET_DIR),../../target))/release
BUILD := $(RELEASE)/koblitz-secp256k1
# These folders are on no default path, so they shadow the system's library only when asked to.
LIB := $(DESTDIR)$(PREFIX)/lib/koblitz-secp256k1
INCLUDE := $(DESTDIR)$(PREFIX)/include/koblitz-secp256k1

# libsecp256k1 0.2, 0.3 to 0.5, 0.6, 0.7 and 0.8. Each is a whole library, since ldconfig ignores a
# link whose name is not the soname.
SONAMES := $(addprefix libsecp256k1.so.,1 2 5 6 7)

# See src/version_0_2.rs.
LENIENT := $(addprefix context_,randomize clone preallocated_clone preallocated_clone_size)
LINK_libsecp256k1.so.1 := $(foreach name,$(LENIENT),-Wl,--defsym,secp256k1_$(name)=koblitz_0_2_$(name))

.PHONY: all install headers bench archive $(SONAMES)
.NOTPARALLEL:

all: $(SONAMES)

archive:
	$(CARGO) rustc --locked --release --lib --crate-type staticlib
	mkdir -p "$(BUILD)"

# Binding at once keeps the loader from saving registers, with secrets in them, on the stack.
$(SONAMES): archive
	$(CC) -shared $(LDFLAGS) -o "$(BUILD)/$@" -Wl,-soname,$@ -Wl,--version-script,exports.map \
	    -Wl,--gc-sections,--strip-debug,-z,defs,-z,now,-Bsymbolic-functions $(LINK_$@) \
	    -Wl,--whole-archive "$(RELEASE)/libkoblitz_secp256k1.a" -Wl,--no-whole-archive \
	    -lpthread -ldl -lm

# It does not build, so that `sudo make install` needs no Rust.
install:
	install -d "$(LIB)/pkgconfig" "$(INCLUDE)"
	install -m 755 $(foreach name,$(SONAMES),"$(BUILD)/$(name)") "$(LIB)"
	ln -sf $(lastword $(SONAMES)) "$(LIB)/libsecp256k1.so"
	install -m 644 include/*.h "$(INCLUDE)"
	sed 's|@PREFIX@|$(PREFIX)|' libsecp256k1.pc.in >"$(LIB)/pkgconfig/libsecp256k1.pc"

headers:
	./headers.py include

# REAL is the path of a libsecp256k1 with all modules.
bench:
	$(CC) -O2 -Wall -Wextra -Iinclude bench.c -o "$(BUILD)/bench" -ldl
	"$(BUILD)/bench" "$(BUILD)/$(lastword $(SONAMES))" "$(REAL)"
