# Embeds each file of page/, and lists them in files.inc for ui.c.
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_library(fornax_ui STATIC ui.c) # not fornax_layer, which would look through node_modules
target_compile_options(fornax_ui PRIVATE ${FORNAX_WARNINGS})
target_link_libraries(fornax_ui PUBLIC fornax_rpc)
set_property(GLOBAL APPEND PROPERTY FORNAX_LAYERS fornax_ui)

set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${page}
     page/*.html page/*.css page/*.js page/*.svg)
foreach(file IN LISTS files)
  string(MAKE_C_IDENTIFIER ui_${file} symbol)
  fornax_embed(fornax_ui ${symbol} ${page}/${file})
  string(APPEND rows "UI_FILE(\"${file}\", ${symbol})\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/ui/files.inc CONTENT "${rows}")
