SECTIONS { /DISCARD/ : { *(.preinit_array) } } INSERT BEFORE .text
