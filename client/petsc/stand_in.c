/* KSPSetUp() builds the PC whatever the KSP's type is. Just before it does, the user's PC is read and is
 * given a type that builds nothing. The stand-in's `data` is the KSP that it serves, or NULL. */

#include <petsc/private/pcimpl.h>

#include "plugin.h"

static PetscErrorCode refuse_to_apply(PC pc, Vec x, Vec y) {
  (void)x;
  (void)y;
  SETERRQ(PetscObjectComm((PetscObject)pc), PETSC_ERR_SUP,
          "warmsolve: the preconditioner is in the daemon, and cannot be applied by itself. To precondition "
          "another KSP, use -pc_type ksp -ksp_ksp_type warmsolve");
}

/* KSPSolve() zeroes x next, unless it believes in a guess. The daemon overwrites x, and beside a GPU's solve
 * a pass over host memory is dear. */
static PetscErrorCode hide_zero_guess(PC pc, KSP ksp, Vec b, Vec x) {
  (void)b;
  (void)x;
  if (pc->data != ksp) return PETSC_SUCCESS;
  plugin_of(ksp)->zero_guess_hidden = ksp->guess_zero;
  ksp->guess_zero = PETSC_FALSE;
  return PETSC_SUCCESS;
}

PetscBool reveal_zero_guess(KSP ksp) {
  if (plugin_of(ksp)->zero_guess_hidden) ksp->guess_zero = PETSC_TRUE;
  return ksp->guess_zero;
}

/* After the solve, KSPSolve() has put back the flag as it last saw it. */
static PetscErrorCode restore_zero_guess(PC pc, KSP ksp, Vec b, Vec x) {
  (void)b;
  (void)x;
  if (pc->data != ksp) return PETSC_SUCCESS;
  reveal_zero_guess(ksp);
  plugin_of(ksp)->zero_guess_hidden = PETSC_FALSE;
  return PETSC_SUCCESS;
}

/* The user is giving the PC another type, which the KSP must take over before it is built. */
static PetscErrorCode destroy_stand_in(PC pc) {
  KSP ksp = pc->data;
  if (ksp != NULL && ksp->setupstage == KSP_SETUP_NEWRHS) ksp->setupstage = KSP_SETUP_NEWMATRIX;
  pc->data = NULL;
  return PETSC_SUCCESS;
}

static PetscErrorCode view_stand_in(PC pc, PetscViewer viewer) {
  PetscBool ascii;
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &ascii));
  if (ascii) PetscCall(PetscViewerASCIIPrintf(viewer, "  built by the daemon, and not on the host\n"));
  (void)pc;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Many programs go on to set the solvers of block Jacobi's or ASM's blocks. They get one that is never used.
 */
static PetscErrorCode get_blocks(PC pc, PetscInt* count, PetscInt* first, KSP** blocks) {
  PetscFunctionBegin;
  PetscCheck(pc->data != NULL, PETSC_COMM_SELF, PETSC_ERR_ORDER, "warmsolve: call KSPSetUp() first");
  Plugin* self = plugin_of(pc->data);
  if (self->unused_block == NULL) PetscCall(KSPCreate(PETSC_COMM_SELF, &self->unused_block));
  if (count != NULL) *count = 1;
  if (first != NULL) *first = self->rank;
  if (blocks != NULL) *blocks = &self->unused_block;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode create_stand_in(PC pc) {
  PetscFunctionBegin;
  pc->ops->apply = refuse_to_apply;
  pc->ops->applytranspose = refuse_to_apply;
  pc->ops->presolve = hide_zero_guess;
  pc->ops->postsolve = restore_zero_guess;
  pc->ops->view = view_stand_in;
  pc->ops->destroy = destroy_stand_in;
  PetscCall(PetscObjectComposeFunction((PetscObject)pc, "PCBJacobiGetSubKSP_C", get_blocks));
  PetscCall(PetscObjectComposeFunction((PetscObject)pc, "PCASMGetSubKSP_C", get_blocks));
  PetscCall(listen_for_coordinates(pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether the type may be one that PETSc chose, which says nothing of what the user wants. */
static PetscErrorCode is_default(PC pc, PetscBool* result) {
  const PetscObject object = (PetscObject)pc;
  PetscBool named, factors, none, has_blocks = PETSC_TRUE;
  PetscFunctionBegin;
  PetscCall(PetscOptionsHasName(object->options, object->prefix, "-pc_type", &named));
  PetscCall(PetscObjectTypeCompareAny(object, &factors, PCILU, PCICC, PCBJACOBI, ""));
  PetscCall(PetscObjectTypeCompare(object, PCNONE, &none));
  if (none && pc->pmat != NULL) PetscCall(MatHasOperation(pc->pmat, MATOP_GET_DIAGONAL_BLOCK, &has_blocks));
  *result = object->type_name == NULL || (!named && (factors || !has_blocks)) ? PETSC_TRUE : PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_sor(PC pc, Equivalent* equivalent) {
  MatSORType sweep;
  PetscInt outer, inner;
  PetscFunctionBegin;
  PetscCall(PCSORGetSymmetric(pc, &sweep));
  if (!(sweep & (SOR_FORWARD_SWEEP | SOR_LOCAL_FORWARD_SWEEP))) PetscFunctionReturn(PETSC_SUCCESS);
  *equivalent = (Equivalent){.pc = "sor", .ordering = "natural"};
  equivalent->sor_direction =
      sweep & (SOR_BACKWARD_SWEEP | SOR_LOCAL_BACKWARD_SWEEP) ? "symmetric" : "forward";
  PetscCall(PCSORGetOmega(pc, &equivalent->sor_omega));
  PetscCall(PCSORGetIterations(pc, &outer, &inner));
  equivalent->sor_sweeps = outer * inner;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether the PC's settings are those of the plain form of its type. */
static PetscErrorCode is_plain(PC pc, PCType type, PetscBool* plain) {
  PetscInt levels = 0;
  PCJacobiType jacobi = PC_JACOBI_DIAGONAL;
  const char* hypre = NULL;
  PetscFunctionBegin;
  if (strcmp(type, PCILU) == 0 || strcmp(type, PCICC) == 0) PetscCall(PCFactorGetLevels(pc, &levels));
  if (strcmp(type, PCJACOBI) == 0) PetscCall(PCJacobiGetType(pc, &jacobi));
#if defined(PETSC_HAVE_HYPRE)
  if (strcmp(type, PCHYPRE) == 0) PetscCall(PCHYPREGetType(pc, &hypre));
#endif
  *plain = levels == 0 && jacobi == PC_JACOBI_DIAGONAL && (hypre == NULL || strcmp(hypre, "boomeramg") == 0)
               ? PETSC_TRUE
               : PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode find_equivalent(PC pc, PCType type, Equivalent* equivalent) {
  static const struct {
    const char* type;
    Equivalent equivalent;
  } table[] = {{PCNONE, {.pc = "none"}},
               {PCJACOBI, {.pc = "jacobi"}},
               {PCPBJACOBI, {.pc = "block-jacobi"}},
               {PCICC, {.pc = "icc", .ordering = "natural"}},
               {PCILU, {.pc = "ilu", .ordering = "natural"}},
               {PCGAMG, {.pc = "amg"}},
               {PCHYPRE, {.pc = "amg"}},
               {PCML, {.pc = "amg"}},
               {PCAMGX, {.pc = "amg"}},
               {PCLU, {.method = "direct"}},
               {PCCHOLESKY, {.method = "direct"}},
               {WARMSOLVE_TYPE, {.pc = "auto"}}};
  PetscBool plain = PETSC_FALSE;
  PetscFunctionBegin;
  if (strcmp(type, PCSOR) == 0) PetscCall(read_sor(pc, equivalent));
  PetscCall(is_plain(pc, type, &plain));
  for (size_t i = 0; plain && i < PETSC_STATIC_ARRAY_LENGTH(table); ++i) {
    if (strcmp(type, table[i].type) == 0) *equivalent = table[i].equivalent;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Not again for the same type, since a program may make a KSP at every step. */
static PetscErrorCode warn_of(KSP ksp, PCType type) {
  static Word warned;
  PetscFunctionBegin;
  if (strcmp(type, warned) == 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscStrncpy(warned, type, sizeof warned));
  PetscCall(PetscFPrintf(comm_of(ksp), PETSC_STDERR,
                         "warmsolve: PC type %s, as it is set, has no equivalent and is not used. Give "
                         "-pc_type warmsolve to leave the choice to the daemon without this warning.\n",
                         type));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode take_over_pc(KSP ksp) {
  Plugin* self = plugin_of(ksp);
  PC pc;
  PCType type;
  PetscBool chosen_by_petsc = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(KSPGetPC(ksp, &pc));
  if (pc->data == ksp) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(give_back_pc(ksp));
  PetscCall(PCGetType(pc, &type));
  PetscCall(PetscStrncpy(self->pc_asked, type != NULL ? type : "", sizeof self->pc_asked));
  self->equivalent = (Equivalent){0};
  PetscCall(is_default(pc, &chosen_by_petsc));
  if (!chosen_by_petsc) {
    PetscCall(find_equivalent(pc, self->pc_asked, &self->equivalent));
    if (self->equivalent.pc == NULL && self->equivalent.method == NULL)
      PetscCall(warn_of(ksp, self->pc_asked));
  }
  PetscCall(PCSetType(pc, WARMSOLVE_TYPE));
  PetscCall(PetscObjectReference((PetscObject)pc));
  self->pc = pc;
  pc->data = ksp;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode give_back_pc(KSP ksp) {
  Plugin* self = plugin_of(ksp);
  PC pc = self->pc;
  PetscFunctionBegin;
  if (pc != NULL && pc->data == ksp) {
    /* A KSP that is being destroyed has no references, and its PC has two unless someone else wants it. */
    const PetscBool wanted = ((PetscObject)ksp)->refct > 0 || ((PetscObject)pc)->refct > 2;
    const PetscBool had_type = self->pc_asked[0] != '\0';
    pc->data = NULL;
    if (wanted) PetscCall(PCSetType(pc, had_type ? self->pc_asked : PCBJACOBI));
    if (wanted && pc->setfromoptionscalled) PetscCall(PCSetFromOptions(pc));
  }
  PetscCall(KSPDestroy(&self->unused_block));
  PetscCall(PCDestroy(&self->pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}
