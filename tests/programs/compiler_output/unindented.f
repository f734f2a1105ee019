C     Vector loops end in a branch that has the line of their body.
      SUBROUTINE SCALE
      COMMON /C/ A(4096, 64), B(4096, 64)
      DO 10 J = 1, 64 ! is: doall
      DO 10 I = 1, 4000 ! is: doall
C     DO NOT TAKE THIS FOR A LOOP
      A(I, J) = B(I, J)
     &  * 3
   10 CONTINUE
      END
      SUBROUTINE WAVE
      COMMON /C/ A(4096, 64), B(4096, 64)
      DO I = 1, 4000 ! is: doall
      A(I, 1) = SIN(B(I, 1))
      END DO
      END
      PROGRAM P
      END
