!t0 = i32
!t1 = !llvm.struct<(!t0, !t0)>
!t2 = !llvm.struct<(!t1, !t1)>
!t3 = !llvm.struct<(!t2, !t2)>
!t4 = !llvm.struct<(!t3, !t3)>
!t5 = !llvm.struct<(!t4, !t4)>
!t6 = !llvm.struct<(!t5, !t5)>
!t7 = !llvm.struct<(!t6, !t6)>
!t8 = !llvm.struct<(!t7, !t7)>
!t9 = !llvm.struct<(!t8, !t8)>
!t10 = !llvm.struct<(!t9, !t9)>
!t11 = !llvm.struct<(!t10, !t10)>
!t12 = !llvm.struct<(!t11, !t11)>
!t13 = !llvm.struct<(!t12, !t12)>
!t14 = !llvm.struct<(!t13, !t13)>
!t15 = !llvm.struct<(!t14, !t14)>
!t16 = !llvm.struct<(!t15, !t15)>
!t17 = !llvm.struct<(!t16, !t16)>
!t18 = !llvm.struct<(!t17, !t17)>
!t19 = !llvm.struct<(!t18, !t18)>
!t20 = !llvm.struct<(!t19, !t19)>
!t21 = !llvm.struct<(!t20, !t20)>
!t22 = !llvm.struct<(!t21, !t21)>
!t23 = !llvm.struct<(!t22, !t22)>
!t24 = !llvm.struct<(!t23, !t23)>
!t25 = !llvm.struct<(!t24, !t24)>
!t26 = !llvm.struct<(!t25, !t25)>
!t27 = !llvm.struct<(!t26, !t26)>
!t28 = !llvm.struct<(!t27, !t27)>
!t29 = !llvm.struct<(!t28, !t28)>
!t30 = !llvm.struct<(!t29, !t29)>
!t31 = !llvm.struct<(!t30, !t30)>
!t32 = !llvm.struct<(!t31, !t31)>
module attributes {simt.stage = "nvvm"} {
  llvm.func @k(%p: !llvm.ptr, %i: i64) attributes {nvvm.kernel, simt.entry = {name = "k", signature = "void()"}} {
    %v = llvm.load %p : !llvm.ptr -> !t32
    %w = llvm.freeze %v : !t32
    llvm.store %w, %p : !t32, !llvm.ptr
    llvm.return
  }
}
// refused: the aliases in this one
