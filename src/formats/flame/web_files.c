#include "formats/flame/web_files.h"

/* The assembler reads the files. CMakeLists.txt says where they are, and rebuilds on a change. */
#define WEB_FILE(name) ".incbin \"" WEB_FOLDER "/" name "\"\n"
#define EMBED(symbol, files)                                                                       \
    __asm__(".pushsection .rodata\n.global " #symbol "\n" #symbol ":\n" files                      \
            ".byte 0\n.popsection")

#define PAGE_SCRIPT(name) WEB_FILE("page/" #name ".js")

#define COMMON_SCRIPTS WEB_FILE("short_names.js") WEB_FILE("search.js") WEB_FILE("steps.js")

EMBED(web_page_markup, WEB_FILE("page/page.html"));
EMBED(web_page_style, WEB_FILE("page/page.css") WEB_FILE("page/views.css"));
// clang-format off
EMBED(web_page_script, COMMON_SCRIPTS
      PAGE_SCRIPT(format) PAGE_SCRIPT(dom) PAGE_SCRIPT(colours)
      PAGE_SCRIPT(text_fitter)
      PAGE_SCRIPT(unpack) PAGE_SCRIPT(profile) PAGE_SCRIPT(grouping) PAGE_SCRIPT(state)
      PAGE_SCRIPT(labels) PAGE_SCRIPT(call_tree) PAGE_SCRIPT(sums) PAGE_SCRIPT(matches)
      PAGE_SCRIPT(task_shares) PAGE_SCRIPT(analysis) PAGE_SCRIPT(costs)
      PAGE_SCRIPT(flame_trees) PAGE_SCRIPT(flame_graph) PAGE_SCRIPT(flame_view)
      PAGE_SCRIPT(tracks) PAGE_SCRIPT(memory_chart) PAGE_SCRIPT(timeline_canvas) PAGE_SCRIPT(timeline)
      PAGE_SCRIPT(columns) PAGE_SCRIPT(function_table) PAGE_SCRIPT(source_view)
      PAGE_SCRIPT(instructions) PAGE_SCRIPT(details)
      PAGE_SCRIPT(summary) PAGE_SCRIPT(menus) PAGE_SCRIPT(controls) PAGE_SCRIPT(keys) PAGE_SCRIPT(app));
// clang-format on
EMBED(web_svg_style, WEB_FILE("svg/svg.css"));
EMBED(web_svg_script, COMMON_SCRIPTS WEB_FILE("svg/frames.js") WEB_FILE("svg/header.js")
                          WEB_FILE("svg/controls.js"));
