# fornax_embed(TARGET SYMBOL FILE): compiles the bytes of FILE into TARGET, as
#     const char SYMBOL[];  /* with a NUL after the bytes */
#     const size_t SYMBOL_size;
# FILE is an absolute path, and may be made by a custom command of the calling directory.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${FILE} hex HEX)
  string(REGEX REPLACE "(................................................)" "\\1\"\n\"" hex "${hex}")
  string(REGEX REPLACE "([0-9a-f][0-9a-f])" "\\\\x\\1" text "${hex}")
  file(WRITE ${OUTPUT} "#include <stddef.h>\nconst char ${SYMBOL}[] =\n\"${text}\";\n"
                       "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
  return()
endif()

include_guard(GLOBAL)

function(fornax_embed target symbol file)
  set(output ${PROJECT_BINARY_DIR}/generated/embedded/${symbol}.c)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFILE=${file} -DSYMBOL=${symbol} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()
