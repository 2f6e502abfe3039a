#include "ui/browser/terminal.h"

#include "base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <curses.h>
#include <term.h>

#define CONTROL(letter) ((letter)&0x1f)

enum {
    ESCAPE_DELAY_MILLISECONDS = 50,
    STOP_PATIENCE_MILLISECONDS = 1000,
};

static const int noted_signals[] = {SIGWINCH, SIGTSTP, SIGCONT, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};

/* Signal handlers need it, and ncurses is global anyway. */
static struct {
    SCREEN *screen;
    FILE *keys;
    int signal_pipe[2];
    int ending_signal;
    struct sigaction previous[NSIG];
    struct termios modes;
    struct buffer farewell; /* what leaves the screen, for when ncurses cannot be called */
} terminal;

/* Standard input may be the profile, or belong to a command. */
static int open_keys(void)
{
    return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                : open("/dev/tty", O_RDWR | O_CLOEXEC);
}

static const char *capability(const char *name)
{
    const char *value = tigetstr(name);
    return value && (intptr_t)value != -1 ? value : "";
}

bool terminal_is_usable(struct error *error)
{
    *error = (struct error){0};
    const char *name = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !name || !*name || strcmp(name, "dumb") == 0)
        return false;
    AUTO_CLOSE int keys = open_keys();
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    if (keys < 0 || (foreground > 0 && foreground != getpgrp()))
        return false;
    int status;
    if (setupterm(name, STDOUT_FILENO, &status) != OK)
        return fail(error, NULL,
                    "the terminal type '%s' is unknown here; TERM=xterm may bring the browser",
                    name);
    bool can_move = *capability("cup");
    del_curterm(cur_term);
    return can_move;
}

/* Containers often set no locale, or one that they lack, while the terminal does speak UTF-8. */
static void choose_locale(void)
{
    const char *name = "";
    static const char *const variables[] = {"LANG", "LC_CTYPE", "LC_ALL"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        name = value && *value ? value : name;
    }
    bool exists = setlocale(LC_CTYPE, "");
    if (!*name || (!exists && (strcasestr(name, "utf-8") || strcasestr(name, "utf8"))))
        setlocale(LC_CTYPE, "C.UTF-8");
}

static void note_signal(int number)
{
    int saved = errno;
    write_all(terminal.signal_pipe[1], &(uint8_t){(uint8_t)number}, 1);
    errno = saved;
}

static void rescue(void)
{
    if (!terminal.screen)
        return;
    write_all(STDOUT_FILENO, terminal.farewell.bytes, terminal.farewell.size);
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
}

static void rescue_and_die(int number)
{
    rescue();
    sigaction(number, &terminal.previous[number], NULL);
    raise(number);
}

/* What is ignored stays so, as under nohup or a shell without job control. */
static void catch_signals(const int *numbers, size_t count, void (*handler)(int))
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < count; i++) {
        sigaction(numbers[i], NULL, &terminal.previous[numbers[i]]);
        if (terminal.previous[numbers[i]].sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

static void release_signals(const int *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sigaction(numbers[i], &terminal.previous[numbers[i]], NULL);
}

/* ncurses would let LINES and COLUMNS override the real size. */
static void follow_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resizeterm(size.ws_row, size.ws_col);
    clearok(curscr, true);
}

static void set_up_screen(void)
{
    raw();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MILLISECONDS);
    curs_set(0);
    follow_size();
    const char *no_color = getenv("NO_COLOR");
    if ((!no_color || !*no_color) && has_colors() && start_color() == OK &&
        use_default_colors() == OK)
        for (short color = COLOR_RED; color <= COLOR_CYAN; color++)
            init_pair(color, color, -1);
    buffer_printf(&terminal.farewell, "%s%s%s%s", capability("sgr0"), capability("cnorm"),
                  capability("rmkx"), capability("rmcup"));
}

bool terminal_open(struct error *error)
{
    choose_locale();
    AUTO_CLOSE int keys = open_keys();
    if (keys < 0 || tcgetattr(STDOUT_FILENO, &terminal.modes) != 0 ||
        pipe2(terminal.signal_pipe, O_CLOEXEC | O_NONBLOCK) != 0)
        return fail_errno(error, "Add --stdio for plain text.", "cannot use the terminal");
    /* Before ncurses, which then installs no handlers of its own. */
    catch_signals(noted_signals, COUNT_OF(noted_signals), note_signal);
    catch_signals(fatal_signals, COUNT_OF(fatal_signals), rescue_and_die);
    atexit(rescue);
    terminal.keys = fdopen(take_descriptor(&keys), "r");
    terminal.screen = terminal.keys ? newterm(NULL, stdout, terminal.keys) : NULL;
    if (!terminal.screen) {
        terminal_close();
        return fail(error, "Add --stdio for plain text.", "ncurses cannot use the terminal");
    }
    set_up_screen();
    return true;
}

void terminal_close(void)
{
    if (terminal.screen) {
        endwin();
        delscreen(TAKE(terminal.screen));
    }
    if (terminal.keys)
        fclose(TAKE(terminal.keys));
    release_signals(noted_signals, COUNT_OF(noted_signals));
    release_signals(fatal_signals, COUNT_OF(fatal_signals));
    close_indirect(&terminal.signal_pipe[0]);
    close_indirect(&terminal.signal_pipe[1]);
    buffer_free(&terminal.farewell);
    if (terminal.ending_signal)
        raise(terminal.ending_signal);
}

static void suspend(void)
{
    endwin();
    struct sigaction ours;
    sigaction(SIGTSTP, &terminal.previous[SIGTSTP], &ours);
    /* The first thread puts it off while it holds a target with ptrace. SIGCONT ends the wait. */
    syscall(SYS_tgkill, getpid(), getpid(), SIGTSTP);
    poll(&(struct pollfd){terminal.signal_pipe[0], POLLIN, 0}, 1, STOP_PATIENCE_MILLISECONDS);
    sigaction(SIGTSTP, &ours, NULL);
    /* After `bg`, this stops us again until `fg`, before anything is drawn. */
    tcdrain(STDOUT_FILENO);
}

static uint32_t handle_signals(void)
{
    for (uint8_t number; read(terminal.signal_pipe[0], &number, 1) == 1;) {
        if (number == SIGTSTP)
            suspend();
        else if (number == SIGCONT)
            reset_prog_mode();
        else if (number != SIGWINCH)
            terminal.ending_signal = number;
    }
    follow_size();
    return terminal.ending_signal ? KEYS_QUIT : KEYS_NONE;
}

static uint32_t translate_special(wint_t code)
{
    static const struct {
        wint_t code;
        enum key key;
    } keys[] = {
        {KEY_UP, KEYS_UP},         {KEY_DOWN, KEYS_DOWN},
        {KEY_LEFT, KEYS_LEFT},     {KEY_RIGHT, KEYS_RIGHT},
        {KEY_PPAGE, KEYS_PAGE_UP}, {KEY_NPAGE, KEYS_PAGE_DOWN},
        {KEY_HOME, KEYS_HOME},     {KEY_END, KEYS_END},
        {KEY_BTAB, KEYS_BACK_TAB}, {KEY_BACKSPACE, KEYS_BACKSPACE},
        {KEY_ENTER, KEYS_ENTER},   {KEY_F(1), KEYS_HELP},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].code == code)
            return keys[i].key;
    return KEYS_NONE;
}

/* The rest of a sequence that the terminal's description lacks must not act as keys. */
static uint32_t translate_escape(void)
{
    wint_t next;
    int kind = get_wch(&next);
    if (kind == OK && (next == '[' || next == 'O')) {
        while (get_wch(&next) == OK && next < '@')
            ;
        return next == 'H' ? KEYS_HOME : next == 'F' ? KEYS_END : KEYS_NONE;
    }
    if (kind == OK)
        unget_wch((wchar_t)next);
    else if (kind == KEY_CODE_YES)
        ungetch((int)next);
    return KEYS_ESCAPE;
}

static uint32_t translate_character(wint_t character)
{
    switch (character) {
    case CONTROL('C'):
    case CONTROL('\\'):
        return KEYS_QUIT;
    case CONTROL('Z'):
        kill(0, SIGTSTP);
        return KEYS_NONE;
    case CONTROL('L'):
        clearok(curscr, true);
        return KEYS_NONE;
    case CONTROL('H'):
    case 0x7f:
        return KEYS_BACKSPACE;
    case '\r':
        return KEYS_ENTER;
    case KEYS_ESCAPE:
        return translate_escape();
    default:
        return character;
    }
}

uint32_t terminal_wait(int descriptor, int milliseconds)
{
    refresh();
    wint_t code;
    int kind = get_wch(&code);
    if (kind != ERR)
        return kind == KEY_CODE_YES ? translate_special(code) : translate_character(code);
    struct pollfd waits[] = {
        {fileno(terminal.keys), POLLIN, 0},
        {terminal.signal_pipe[0], POLLIN, 0},
        {descriptor, POLLIN, 0},
    };
    poll(waits, COUNT_OF(waits), milliseconds);
    if (waits[1].revents)
        return handle_signals();
    return waits[0].revents & (POLLHUP | POLLERR | POLLNVAL) ? KEYS_QUIT : KEYS_NONE;
}
