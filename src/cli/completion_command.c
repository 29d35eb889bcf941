// `plait completion`: prints a shell's completion script. The script only asks plait what may come next, with
// `plait completion --after`, so it is never out of date.
#include "cli/command.h"
#include "cli/offers.h"
#include "common/base/numbers.h"

static const struct {
    const char *name, *summary, *script;
} shells[] = {
    {"bash", "in ~/.bashrc: eval \"$(plait completion bash)\"",
     "_plait_files() {\n"
     "    compopt -o filenames\n"
     "    mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen \"$@\")\n"
     "}\n"
     "_plait() {\n"
     "    local line=${COMP_LINE:0:COMP_POINT} words offer\n"
     "    read -a words <<<\"$line\"\n"
     "    [[ $line != *[!\\\\][[:blank:]] ]] || words+=('')\n"
     "    while IFS=$'\\t' read -r offer _; do\n"
     "        case $offer in\n"
     "        :files) _plait_files -f -- \"$2\" ;;\n"
     "        :folders) _plait_files -d -- \"$2\" ;;\n"
     "        :results) _plait_files -o plusdirs -f -X '!*.plait' -- \"$2\" ;;\n"
     "        :programs) _plait_files -c -- \"$2\" ;;\n"
     "        *) COMPREPLY+=(\"${offer:${#words[-1]}-${#2}}\") ;; # $2 starts after any =\n"
     "        esac\n"
     "    done < <(plait completion --after -- \"${words[@]:1}\")\n"
     "    [[ ${COMPREPLY[*]} != *= ]] || compopt -o nospace\n"
     "}\n"
     "complete -F _plait plait\n"},
    {"zsh", "in ~/.zshrc, after compinit: eval \"$(plait completion zsh)\"",
     "#compdef plait\n"
     "_plait() {\n"
     "    local offer\n"
     "    local -a offers keys\n"
     "    for offer in ${(f)\"$(plait completion --after -- \"${(@Q)words[2,CURRENT-1]}\" "
     "\"${(Q)PREFIX}\")\"}; do\n"
     "        [[ $offer != :* ]] || compset -P '--*='\n"
     "        case $offer in\n"
     "        :files) _files ;;\n"
     "        :folders) _files -/ ;;\n"
     "        :results) _files -g '*.plait' ;;\n"
     "        :programs) _command_names -e ;;\n"
     "        *=) keys+=($offer) ;;\n"
     "        *) offers+=(\"${${offer//:/\\\\:}/$'\\t'/:}\") ;;\n"
     "        esac\n"
     "    done\n"
     "    compadd -Q -S '' -a keys\n"
     "    _describe plait offers\n"
     "    (( compstate[nmatches] ))\n"
     "}\n"
     "if [[ $funcstack[1] == _plait ]]; then _plait \"$@\"; else compdef _plait plait; fi\n"},
    {"fish", "in ~/.config/fish/config.fish: plait completion fish | source",
     "function __plait_offers\n"
     "    set -l typed (commandline -ct)\n"
     "    set -l name (string replace -r -- '^--[^=]*=' '' $typed)\n"
     "    set -l option (string match -r -- '^--[^=]*=' $typed)\n"
     "    for offer in (plait completion --after -- (commandline -opc)[2..] \"$typed\")\n"
     "        switch $offer\n"
     "            case :files\n"
     "                string join \\n -- \"$option\"(__fish_complete_path \"$name\")\n"
     "            case :folders\n"
     "                string join \\n -- \"$option\"(__fish_complete_directories \"$name\")\n"
     "            case :results\n"
     "                __fish_complete_path \"$typed\" | string match -er '(?:\\.plait|/)(?:\\t|$)'\n"
     "            case :programs\n"
     "                complete -C \"$typed\"\n"
     "            case '*'\n"
     "                printf '%s\\n' $offer\n"
     "        end\n"
     "    end\n"
     "end\n"
     "complete -c plait -f -a '(__plait_offers)'\n"},
};

static const struct option options[] = {{"--after", NULL, NULL, NULL, 0}, {0}};

static struct menu menu(void)
{
    return MENU("Shells", NULL, shells, COUNT_OF(shells));
}

static int run(const struct call *call, struct error *err)
{
    if (call->options.count) {
        offers_print(&call->operands);
        return EXIT_SUCCESS;
    }
    size_t index;
    if (call->operands.count != 1)
        error_wrong_call(err, "completion needs one shell: bash, zsh or fish");
    else if (choice_find(menu().choices, "shell", call->operands.at[0], &index, err))
        return fputs(shells[index].script, stdout) < 0 || fflush(stdout) != 0;
    return EXIT_WRONG_CALL;
}

const struct command completion_command = {
    .name = "completion",
    .usage = " SHELL",
    .summary = "Print the script that lets a shell complete plait's commands",
    .description = "Prints a script with which Tab completes commands, options, views and results.",
    .examples = "  eval \"$(plait completion bash)\"\n",
    .options = (const struct option *const[]){options, NULL},
    .menu = menu,
    .run = run,
};
