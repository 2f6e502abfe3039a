# Prints what zsh lists as the completions of a line: complete.zsh PREFIX LINE
zmodload zsh/zpty
export PATH=$1/bin:$PATH COLUMNS=200 LINES=500 TERM=vt100
zpty shell zsh -f -i
# Until the line editor has taken over, the terminal itself would act on ^U and erase the line.
zpty -w shell "stty rows 500 columns 200 kill undef; fpath=(${(q)1}/share/zsh/site-functions \$fpath)"
zpty -w shell 'autoload compinit; compinit -u -D; LISTMAX=9999; unsetopt always_last_prompt'
zpty -w shell 'bindkey -e; bindkey "^T" list-choices; echo RE""ADY'
zpty -r shell output '*READY*'
zpty -w shell "$2"$'\C-t\C-uecho DO""NE'
zpty -r shell output '*DONE*'
print -r -- $output
zpty -d shell
