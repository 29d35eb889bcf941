#include "cli/offers.h"

#include "analysis/diff/comparison.h"
#include "cli/record_command.h"
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "output/report/report.h"
#include "output/vtune/options.h"

// The word being typed. Its first `kept` bytes, such as "--frames=", are settled.
struct typed {
    const char *text;
    size_t kept;
};

// Prints `word`, between `start` and `end`, if it completes what has been typed.
static void offer(struct typed typed, const char *start, const char *word, const char *end,
                  const char *meaning)
{
    SCOPED(drop_memory)
    char *whole = alloc_printf("%.*s%s%s%s", (int)typed.kept, typed.text, start, word, end);
    if (text_starts_with(whole, typed.text))
        printf("%s%s%s\n", whole, meaning ? "\t" : "", meaning ? meaning : "");
}

// A menu lists a command's choices for its first operand or for one option, such as the views of `report`.
static void offer_menu(struct typed typed, struct menu menu)
{
    for (size_t i = 0; i < menu.choices.count; i++)
        offer(typed, "", choice_name(menu.choices, i), "", menu_summary(menu, i));
}

// Returns false if the option's value is no path.
static bool offer_files(const char *placeholder)
{
    bool is_folder = strcmp(placeholder, "DIR") == 0;
    if (!is_folder && strcmp(placeholder, "FILE") != 0)
        return false;
    puts(is_folder ? ":folders" : ":files");
    return true;
}

static void offer_values(struct typed typed, const struct command *command, const struct option *option)
{
    const struct {
        const char *option, *end;
        struct choices choices;
    } known[] = {
        {"--analysis", "", CHOICES(record_analyses, RECORD_ANALYSIS_COUNT)},
        {"--by", "", CHOICES(aspect_names, ASPECT_COUNT)},
        {"--filter", "=", CHOICES(key_names, KEY_COUNT)},
        {"--format", "", CHOICES(formats, format_count)},
        {"--frames", "", CHOICES(frames_mode_names, FRAMES_MODE_COUNT)},
        {"--group-by", "", CHOICES(key_names, KEY_COUNT)},
        {"--metric", "", CHOICES(metric_names, METRIC_COUNT)},
    };
    struct menu menu = command->menu ? command->menu() : (struct menu){0};
    if (menu.option && strcmp(menu.option, option->name) == 0) {
        offer_menu(typed, menu);
        return;
    }
    if (offer_files(option->value))
        return;
    const char *comma = strrchr(typed.text, ',');
    if (comma && (strcmp(option->value, "LIST") == 0 || text_ends_with(option->value, ",...")))
        typed.kept = (size_t)(comma + 1 - typed.text);
    bool is_format = strcmp(option->name, "--format") == 0; // not every command has them all
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        for (size_t j = 0; strcmp(known[i].option, option->name) == 0 && j < known[i].choices.count; j++) {
            const char *name = choice_name(known[i].choices, j);
            if (!is_format || strstr(option->help, name))
                offer(typed, "", name, known[i].end, NULL);
        }
    }
}

static void offer_options(struct typed typed, const struct command *command)
{
    for (const struct option *const *list = command->options; *list; list++)
        for (const struct option *option = *list; option->name; option++)
            if (option->help)
                offer(typed, "", option->name, "", option->help);
    offer(typed, "", "--help", "", "Print its help");
}

// Goes through the command's arguments, from `word` to `last`, which is being typed.
static void offer_for_command(const struct command *command, const char *const *word, const char *const *last)
{
    size_t operands = 0;
    bool options_ended = false;
    struct typed typed = {*last, 0};
    for (; word <= last; word++) {
        bool is_option = !options_ended && **word == '-';
        SCOPED(drop_memory) char *name = alloc_copy(*word, strcspn(*word, "="));
        const struct option *option =
            is_option ? command_find_option(command, name, &(struct error){0}) : NULL;
        bool has_value = (*word)[strlen(name)] == '=';
        bool takes_value = option && option->value;
        const char *const *value_word = has_value ? word : word + 1;
        if (takes_value && value_word == last) {
            offer_values((struct typed){*last, has_value ? strlen(name) + 1 : 0}, command, option);
            return;
        }
        if (is_option && word == last) {
            offer_options(typed, command);
            return;
        }
        if (!is_option)
            operands++;
        options_ended |= strcmp(*word, "--") == 0 ||
                         (command->runs_a_program && (!is_option || text_starts_with(*word, "-m")));
        if (takes_value && word < last)
            word = value_word;
    }
    struct menu menu = command->menu ? command->menu() : (struct menu){0};
    if (operands == 1 && !menu.option)
        offer_menu(typed, menu);
    if (command->runs_a_program)
        puts(operands == 1 && *typed.text && !strchr(typed.text, '/') ? ":programs\n:files" : ":files");
    if (command->takes_results && (operands > 1 || !menu.title || menu.option || *typed.text))
        puts(":results");
}

// `before` is the word before the one being typed.
static void offer_for_vtune(struct typed typed, const char *before)
{
    static const struct {
        const char *option, *alias, *values[7];
    } actions[] = {
        {"collect", "c", {"hotspots", "threading", "memory-consumption"}},
        {"report", "R", {"summary", "hotspots", "top-down", "callstacks", "gprof-cc", "timeline"}},
        {"command", "C", {"pause", "resume", "stop", "detach", "mark", "status"}},
    };
    const char *name = *before == '-' ? before + strspn(before, "-") : "";
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        if (strcmp(name, actions[i].option) == 0 || strcmp(name, actions[i].alias) == 0) {
            for (const char *const *value = actions[i].values; *value; value++)
                offer(typed, "", *value, "", NULL);
            return;
        }
    }
    for (const struct vtune_option *option = vtune_options; *typed.text && option->id < VT_IGNORED; option++)
        offer(typed, "-", option->name, "", option->help);
    if (*typed.text != '-')
        puts(":files");
}

void offers_print(const text_vec *words)
{
    if (!words->count)
        return;
    const char *const *last = words->at + words->count - 1;
    bool wants_command = words->count == 1 || (words->count == 2 && strcmp(words->at[0], "help") == 0);
    if (*words->at[0] == '-' && !(words->count == 1 && (*last)[1] == '-')) {
        offer_for_vtune((struct typed){*last, 0}, words->count > 1 ? last[-1] : "");
        return;
    }
    for (const struct command *const *command = commands; *command; command++) {
        if (wants_command)
            offer((struct typed){*last, 0}, "", (*command)->name, "", (*command)->summary);
        else if (strcmp((*command)->name, words->at[0]) == 0)
            offer_for_command(*command, words->at + 1, last);
    }
    if (words->count == 1 && **last == '-') {
        offer((struct typed){*last, 0}, "", "--help", "", "List the commands");
        offer((struct typed){*last, 0}, "", "--version", "", "Print the version");
    }
}
