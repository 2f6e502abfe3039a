#include "formats/flame/web_files.h"

/* The assembler reads the files. CMakeLists.txt says where they are, and rebuilds on a change. */
#define WEB_FILE(name) ".incbin \"" WEB_FOLDER "/" name "\"\n"
#define EMBED(symbol, files)                                                                       \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n" files                      \
            ".byte 0\n.popsection")

EMBED(web_page_markup, WEB_FILE("page.html"));
EMBED(web_page_style, WEB_FILE("page.css"));
EMBED(web_page_script, WEB_FILE("search.js") WEB_FILE("call_tree.js") WEB_FILE("flame_graph.js")
                           WEB_FILE("page.js"));
EMBED(web_svg_style, WEB_FILE("svg.css"));
EMBED(web_svg_script, WEB_FILE("search.js") WEB_FILE("svg.js"));
