#compdef stackwell
# Completion for zsh. Commands, options and formats come from the program's own --help.
setopt local_options extended_glob
local program=$words[1] line name value action
local -a specs match mbegin mend

if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    for line in ${(f)"$($program --help 2>/dev/null)"}; do
        [[ $line == (#b)'  '([a-z]##)' '##(*) && $match[1] != stackwell ]] &&
            specs+=("$match[1]:$match[2]")
    done
    _describe command specs
    return
fi

local separator=$words[(i)--]
if (( separator < CURRENT )); then
    shift $separator words
    (( CURRENT -= separator ))
    _normal
    return
fi

local -a formats=(html svg folded json text)
[[ $words[2] == diff ]] ||
    formats=(${${${(M)${(f)"$($program convert --help)"}:#'  '[a-z]*' write '*}##' '#}%% *})
for line in ${(f)"$($program $words[2] --help 2>/dev/null)"}; do
    [[ $line == (#b)'  '(-[^\ ,]##(', '-[^\ ]##|))(' '[^\ ]##|)('  '##(*)|) ]] || continue
    value=${match[3]# }
    line=${match[5]//(#m)[\[\]:\\]/\\$MATCH}
    for name in ${(s:, :)match[1]}; do
        case $name in
        --to) action="($formats)" ;;
        --sampler) action='(auto bpf signal perf ptrace)' ;;
        --state) action='(running waiting sleep io lock gil child page-fault stopped run-queue other)' ;;
        -p | --pid) action=_pids ;;
        *) [[ $value == (OUT|FILE|DIR|FOLDER|PROGRAM|PATH) ]] && action=_files || action=' ' ;;
        esac
        specs+=("*${name}[$line]${value:+:${value//:/\\:}:$action}")
    done
done
shift words
(( CURRENT-- ))
_arguments $specs '--help[show the options]' '*:file:_files'
