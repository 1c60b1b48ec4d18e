/* The file of machine code, if the build made one. */
#ifdef GEMS_MACHINE_CODE
#define GEMS_CONTENTS ".incbin \"" GEMS_MACHINE_CODE "\"\n"
#else
#define GEMS_CONTENTS ""
#endif

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        ".globl gems_machine_code, gems_machine_code_end\n"
        ".hidden gems_machine_code, gems_machine_code_end\n"
        "gems_machine_code:\n" GEMS_CONTENTS "gems_machine_code_end:\n"
        ".popsection\n");
