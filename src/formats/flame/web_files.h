/* The files of web/, built into the program as strings. */
#pragma once

extern const char web_page_markup[], web_page_style[], web_page_script[];
extern const char web_svg_style[], web_svg_script[];
