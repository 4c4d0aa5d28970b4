# make fuzz   runs a libFuzzer target for each parser, with ASan and UBSan; needs clang
# FUZZ='npy market' chooses targets, and FUZZ_SECONDS is the time for each. Inputs that reach new
# code, and any that fail, stay in BUILD/fuzz/NAME/. Give one to BUILD/fuzz/fuzz_NAME to repeat it.

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_SECONDS ?= 30
FUZZ_CC ?= clang
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ_BUILD)/obj/%.o,$(filter base/% data/%,$(SOURCES)) \
                  tests/fuzz/harness.c)
FUZZ_PROGRAMS := $(FUZZ:%=$(FUZZ_BUILD)/fuzz_%)

.PHONY: fuzz

fuzz: $(FUZZ_PROGRAMS)
	@$(DEPS) install build test
	@$(PYTHON) tests/fuzz/seeds.py $(FUZZ_BUILD)
	@bash tests/fuzz/run.sh $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZ)

$(FUZZ_BUILD)/obj/%.o: %.c tests/fuzz/fuzz.mk
	$(call SHOW,cc,$<)
	@mkdir -p $(@D)
	@$(FUZZ_CC) $(LANGUAGE) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZ_PROGRAMS): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/obj/tests/fuzz/%.o $(FUZZ_OBJECTS)
	$(call SHOW,link,$@)
	@$(FUZZ_CC) -fopenmp $(FUZZ_FLAGS) -fsanitize=fuzzer $^ $(LIBRARIES) -o $@

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZ:%=$(FUZZ_BUILD)/obj/tests/fuzz/fuzz_%.d)
